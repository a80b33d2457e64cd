import pytest

from qpsvm.data.reading import read_data


@pytest.fixture
def read(tmp_path):
    """Save text or bytes, and read the file."""

    def save_and_read(content, *args, **options):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_data(path, *args, **options)

    return save_and_read
