import pytest
import torch


@pytest.fixture(autouse=True)
def one_seeded_thread():
    """Tiny tensors gain nothing from threads, which stall for each other on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)
