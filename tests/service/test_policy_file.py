import pytest

from pinose import InputError
from pinose.service.settings import read_settings

SUPPORT = '[support]\nkey_env = "SUPPORT_KEY"\n'


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("SUPPORT_KEY", "sk-support\n")
    monkeypatch.setenv("SEARCH_KEY", "sk-search")
    monkeypatch.setenv("BLANK_KEY", " ")

    def policies(text, **flags):
        path = tmp_path / "policies.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_settings(policies=path, **flags).policies_by_name

    return policies


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (SUPPORT + "treshold = 0.3", "[support] treshold: there is no such key"),
        (SUPPORT + "threshold = 30", "[support] threshold"),
        (SUPPORT + "threshold = nan", "[support] threshold"),
        (SUPPORT + 'allow_overrides = "false"', "[support] allow_overrides"),
        (SUPPORT + 'on_flag = "drop"', "[support] on_flag"),
        (SUPPORT + "on_flag = block\nthreshold = 1", "[support] on_flag: not valid TOML"),
        (SUPPORT + 'trusted_roles = ["system", 7]', "[support] trusted_roles"),
        (SUPPORT + "second_opinion = 2", "[support] second_opinion: needs --upstream"),
        (SUPPORT + 'key = "sk-support"', "[support] key: there is no such key"),
        (SUPPORT + SUPPORT, "[support]: not valid TOML"),
        (
            SUPPORT + '[search]\nkey_env = "SUPPORT_KEY"',
            "[search] key_env: its key is also that of the policy 'support'",
        ),
        ("[support]\nthreshold = 0.3", "[support] key_env"),
        ('[support]\nkey_env = "sk-support"', "[support] key_env"),
        ('[support]\nkey_env = "sk_support"', "[support] key_env"),
        ('[support]\nkey_env = "NO_SUCH_KEY"', "[support] key_env: the variable NO_SUCH_KEY is unset"),
        ('[support]\nkey_env = "BLANK_KEY"', "[support] key_env: the variable BLANK_KEY is unset or blank"),
        ("threshold = 0.3\n" + SUPPORT, "'threshold' is not a table"),
        ("# Nothing yet.", "has no policy"),
        (SUPPORT.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named_in_one_line_that_holds_no_key(read, text, named):
    with pytest.raises(InputError) as raised:
        read(text)
    (line,) = str(raised.value).splitlines()
    assert named in line and "policies.toml" in line
    assert "sk-support" not in line and "sk_support" not in line


def test_a_missing_file_stops_the_command_before_it_listens(pinose, tmp_path):
    code, _, error = pinose("serve", "--policies", tmp_path / "none.toml")
    assert (code, len(error.splitlines()), "--policies" in error) == (1, 1, True)


def test_a_file_as_windows_saves_it_reads_like_a_clean_one(read):
    text = SUPPORT + "\nthreshold = 1  # Flag all.\n"
    assert read(text.replace("\n", "\r\n").encode("utf-8-sig")) == read(text)
    assert read(text)["support"].key.get_secret_value() == "sk-support"


def test_what_a_table_leaves_out_is_as_the_flags_say(read):
    text = SUPPORT + "threshold = 0.1\ntrusted_roles = []"
    policy = read(text, threshold=0.9, grounding="strict", trusted_roles="system,tool", audit_sample=0.5)["support"]
    assert (policy.threshold, policy.trusted_roles, policy.grounding, policy.audit_sample) == (0.1, [], "strict", 0.5)
    assert read(SUPPORT, trusted_roles=["system,tool", "user"])["support"].trusted_roles == ["system", "tool", "user"]


def test_a_policy_that_blocks_fails_closed_unless_it_or_the_flags_say_otherwise(read):
    assert read(SUPPORT + 'on_flag = "repair"')["support"].on_error == "block"
    assert read(SUPPORT + 'on_flag = "block"', on_error="allow")["support"].on_error == "allow"
    assert read(SUPPORT, on_flag="block")["support"].on_error == "block"
    assert read(SUPPORT + 'on_flag = "report"', on_flag="block")["support"].on_error == "allow"


def test_the_api_key_is_the_policy_default_which_may_have_a_table(read):
    assert list(read(SUPPORT)) == ["support"]
    assert not read(SUPPORT, api_key="sk-own")["default"].allow_overrides
    default = read("[default]\nallow_overrides = true", api_key="sk-own")["default"]
    assert (default.allow_overrides, default.key.get_secret_value()) == (True, "sk-own")
    for text, key in [(SUPPORT, "sk-support"), ('[default]\nkey_env = "SEARCH_KEY"', "sk-own")]:
        with pytest.raises(InputError, match="key_env"):
            read(text, api_key=key)


def test_a_probe_is_looked_for_beside_the_file(read, tmp_path):
    (tmp_path / "tuned.safetensors").touch()
    assert read(SUPPORT + 'probe = "tuned.safetensors"')["support"].probe == str(tmp_path / "tuned.safetensors")
    assert read(SUPPORT + 'probe = "smollm2-135m"')["support"].probe == "smollm2-135m"
