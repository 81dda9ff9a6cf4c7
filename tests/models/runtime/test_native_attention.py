import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pinose.models.runtime.attention import AttentionSpec, attend
from pinose.models.runtime.cpu import native_attention

pytestmark = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx512_f"), reason="no AVX-512")


@given(
    tokens=st.integers(1, 70),
    earlier=st.integers(0, 200),
    key_heads=st.integers(1, 3),
    group=st.sampled_from([1, 3, 4, 7, 40]),
    head_size=st.sampled_from([8, 64, 80, 128]),
    window=st.none() | st.integers(1, 300),
    scale=st.sampled_from([None, 0.03, 2.0]),
)
def test_it_equals_torchs_attention(tokens, earlier, key_heads, group, head_size, window, scale):
    torch.manual_seed(0)
    query = torch.randn(1, tokens, key_heads * group, head_size).transpose(1, 2)
    kv = torch.randn(2, key_heads, earlier + tokens + 5, head_size)[:, :, :-5]
    distances = torch.arange(earlier, earlier + tokens)[:, None] - torch.arange(earlier + tokens)
    visible = (distances >= 0) & (distances < (window or torch.inf))
    expected = attend(query.double(), kv.double(), visible, AttentionSpec(scale)).float()
    torch.testing.assert_close(native_attention.attend(query, kv, scale, window), expected, atol=2e-4, rtol=0)


def test_it_passes_on_what_is_not_a_number():
    query, kv = torch.ones(1, 1, 20, 8), torch.ones(2, 1, 20, 8)
    kv[0, 0, 15, 0] = torch.nan
    assert native_attention.attend(query, kv, None, None)[0, 0, :, 0].isnan().tolist() == [False] * 15 + [True] * 5


def test_it_leaves_to_torch_what_it_cannot_read():
    query, kv = torch.ones(1, 4, 20, 16), torch.ones(2, 2, 20, 16)
    assert native_attention.fits(query, kv)
    assert not native_attention.fits(query.bfloat16(), kv.bfloat16())
    assert not native_attention.fits(query[..., ::2], kv[..., ::2])
    assert not native_attention.fits(query[..., :12], kv[..., :12])
