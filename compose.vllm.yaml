# vLLM on a GPU, with the default probe's model, and PiNose on :8000 in front of it, with no weights of its own.
#   PINOSE_API_KEY=... VLLM_API_KEY=... docker compose -f compose.vllm.yaml up
# For another probe, take the arguments from `pinose vllm --probe NAME`, without its --host and --port.
services:
  vllm:
    image: vllm/vllm-openai:v0.32.0
    command:
      - HuggingFaceTB/SmolLM3-3B
      - --revision
      - fcdab600285a1a9288ed2b08a38e2499bb9cca79
      - --speculative-config
      - '{"method": "extract_hidden_states", "num_speculative_tokens": 1, "draft_model_config": {"hf_config": {"eagle_aux_hidden_state_layer_ids": [14, 18]}}}'
      - --kv-transfer-config
      - '{"kv_connector": "PinoseConnector", "kv_connector_module_path": "pinose_vllm.connector", "kv_role": "kv_producer"}'
    environment:
      - PYTHONPATH=/opt/pinose-plugin
      - VLLM_API_KEY=${VLLM_API_KEY:?Set it to a key for PiNose to send to vLLM}
      - VLLM_NO_USAGE_STATS=1
    volumes:
      - ./models/executors/vllm/plugin:/opt/pinose-plugin:ro
      - weights:/root/.cache/huggingface
    gpus: all
    shm_size: 2gb
    restart: unless-stopped
  pinose:
    build: {context: ., args: {DEVICE: cpu}}
    environment:
      - PINOSE_API_KEY=${PINOSE_API_KEY:?Set it to the key that callers must send}
      - PINOSE_VLLM=http://vllm:8000
      - PINOSE_VLLM_API_KEY=${VLLM_API_KEY}
      - PINOSE_PROBE
      - PINOSE_UPSTREAM
      - PINOSE_UPSTREAM_API_KEY
      - PINOSE_THRESHOLD
      - PINOSE_ON_FLAG
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["tokenizers:/models"]
    depends_on: [vllm]
    stop_grace_period: 35s  # Longer than --drain-timeout.
    restart: unless-stopped
volumes:
  weights:
  tokenizers:
