import pytest


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write a file under the working directory."""
    monkeypatch.chdir(tmp_path)

    def save(name, data=b"x"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save
