import base64
import re
import shlex
import sys

import pytest
from studies import make_study, work


def public_key(kind="ssh-ed25519", fields=(b"k" * 32,)):
    blob = b"".join(len(field).to_bytes(4) + field for field in (kind.encode(), *fields))
    return f"{kind} {base64.b64encode(blob).decode()}"


KEY = public_key()


@pytest.fixture
def invite(cli, tmp_path):
    def run(text=KEY, name="ana", root=tmp_path / "study", options=()):
        if not root.exists():
            make_study(root)
        (tmp_path / "key.pub").write_bytes(text.encode())
        return cli("invite", "--key", tmp_path / "key.pub", *options, "--", root, name)

    return run


def parts(out):
    """The forced command's words and the key, read as sshd and then a shell read them."""
    command, key = re.fullmatch(r'restrict,pty,command="((?:\\"|[^"])*+)" (.*)\n', out).groups()
    return shlex.split(command.replace('\\"', '"')), key


@pytest.mark.parametrize("name", ["ana", "Zoë M.", "-x", "O'Neil", 'a "b"', "$(id) `id`", 'a\\"\\'])
def test_any_name_and_path_reach_the_command_as_they_are(invite, tmp_path, name):
    root = tmp_path / f"{name}, study"
    code, out, _ = invite(name=name, root=root)
    words, key = parts(out)
    assert (code, key) == (0, KEY)
    assert words[-4:] == ["review", str(root), f"--as={name}", "--takeover"]
    assert sys.executable in words


def test_a_relative_path_becomes_absolute_and_no_file_changes(cli, tmp_path, monkeypatch):
    make_study(tmp_path / "study")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    before = set(tmp_path.rglob("*"))
    code, out, err = cli("invite", "study", "ana")
    words, key = parts(out)
    assert (code, key) == (0, "PUBLIC-KEY")
    assert str(tmp_path / "study") in words
    assert "--key FILE" in err
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (f"\ufeff# mine\r\n\r\n  {KEY}\tana's  laptop\r\n", f"{KEY} ana's laptop"),
        (f"{KEY} \x1b[2J", f"{KEY} ␛[2J"),
        (public_key("ssh-rsa", (b"e", b"n" * 257)),) * 2,
        (public_key("sk-ssh-ed25519@openssh.com", (b"k" * 32, b"ssh:")),) * 2,
    ],
)
def test_a_key_is_read_as_people_save_it(invite, text, key):
    assert parts(invite(text)[1])[1] == key


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("-----BEGIN OPENSSH PRIVATE KEY-----\nSECRET\n", "a private key"),
        ("PuTTY-User-Key-File-3: ssh-ed25519\nSECRET\n", "a private key"),
        ("---- BEGIN SSH2 PUBLIC KEY ----\nAAAA\n", "ssh-keygen -i -f"),
        (f"{KEY}\n{KEY}\n", "holds 2 keys"),
        (f"{KEY}\nSECRET\n", "not one whole"),
        (f"{KEY[:40]}\n{KEY[40:]}", "not one whole"),
        (KEY[:-4], "not one whole"),
        (f'command="sh" {KEY}', "not one whole"),
        (KEY.replace("ssh-ed25519", "ssh-rsa"), "not one whole"),
        ("ssh-ed25519 Zoë", "not one whole"),
        ("", "not one whole"),
    ],
)
def test_anything_but_one_public_key_is_refused_and_never_quoted(invite, text, message):
    code, out, err = invite(text)
    assert (code, out) == (2, "")
    assert message in err
    assert "SECRET" not in err


def test_a_line_that_could_not_work_is_refused(invite, tmp_path, monkeypatch):
    study = make_study(tmp_path / "study", reviewers=["ana", "bot"])
    work(study, "bot", {"c0": "vv"}, kind="scripted")
    assert "did you mean `ana`" in invite(name="anna")[2]
    assert "belongs to a scripted reviewer" in invite(name="bot")[2]
    assert "no condition `joint`" in invite(options=["--condition", "joint"])[2]
    assert "line break" in invite(root=tmp_path / "two\nlines")[2]
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    assert "cannot start blindpane" in invite()[2]


def test_a_condition_is_passed_on(invite, tmp_path):
    make_study(tmp_path / "study", conditions={"a": {}, "b": {"norm": True}})
    assert parts(invite(options=["--condition", "b"])[1])[0][-1] == "--condition=b"
