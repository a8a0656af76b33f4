"""The heart of an agent in another language: prints the files of this node's side. docs/formats.md has the rest.

    pip install xxhash
    python3 examples/agent.py NODE MOUNT    # MOUNT is the record as a ConfigMap volume
"""
import hashlib, json, pathlib, sys
from decimal import Decimal
import xxhash


def bucket(name, salt):
    key = xxhash.xxh64_intdigest(name.encode()).to_bytes(8, "little")
    return xxhash.xxh32_intdigest(key, salt) * 1_000_000 >> 32


def revision(files):
    parts = (b"%s\0%d\0%s" % (name.encode(), len(data), data) for name, data in sorted(files.items()))
    return hashlib.sha256(b"".join(parts)).hexdigest()


if __name__ == "__main__":
    node, mount = sys.argv[1].strip().lower(), pathlib.Path(sys.argv[2])
    meta = json.loads((mount / "rollout.json").read_text())
    cutoff = Decimal((mount / "percent").read_text()) * 10_000
    side = "new" if meta.get("new") and bucket(node, meta["salt"]) < cutoff else "old"
    files = {path.name[4:]: path.read_bytes() for path in mount.glob(side + ".*")}
    if meta["format"] != 1 or meta.get("requires") or revision(files) != meta[side]["revision"]:
        sys.exit("holding: the record is too new, or was edited in place")
    print(side, *sorted(files))
