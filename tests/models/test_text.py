"""Which tokens are scored, for each kind of text and protocol."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tokenizers import pre_tokenizers

from kullback.models import compare_models
from kullback.models.documents import Document, read_text
from kullback.models.settings import Settings
from kullback.models.sources import find_tokenizer
from kullback.models.vocabulary import Vocabulary
from tests.models import tiny

CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Say yes"},
    {"role": "assistant", "content": "yes"},
    {"role": "user", "content": "Why?"},
    {"role": "assistant", "content": "You asked."},
]


def scored(reference, **options):
    return tiny.scored_text(tiny.compare(reference, reference, **options))


def test_windows(reference):
    assert scored(reference, text=["abcdefghi", "jk", "l"], window=4) == ["bcd", "fgh", "k"]


def test_each_window_repeats_the_bos(reference, candidate):
    words = tiny.tokenizer(bos=True)
    comparison = tiny.compare(reference, candidate, text="abcdefg", window=4, tokenizer=words)
    assert tiny.scored_text(comparison) == ["abc", "def", "g"]
    truth = tiny.true_kl(reference, candidate, words(["abc", "def", "g"]).input_ids)
    assert_allclose(comparison.candidates[0].token_kl, truth, rtol=1e-5)


def test_max_tokens(reference):
    assert scored(reference, text="abcdefghijkl", window=4, max_tokens=5) == ["bcd", "fg"]


@pytest.mark.parametrize(
    ("bos", "windows"),
    [(False, ["abcdefgh", "ijklmnop"]), (True, ["<s>abcdefg", "<s>ijklmno"])],
)
def test_llama_cpp_scores_the_end_of_whole_windows(reference, bos, windows):
    options = {"protocol": "llama.cpp", "window": 8, "tokenizer": tiny.tokenizer(bos=bos)}
    comparison = tiny.compare(reference, reference, text="abcdefghijklmnopqrs", **options)
    assert ["".join(each.pieces) for each in comparison.passages] == windows
    assert tiny.scored_text(comparison) == [window[-3:] for window in windows]


def test_llama_cpp_tokenises_by_the_tokenizer_file(reference, tmp_path):
    """AutoTokenizer puts GPT-2's rules in place of the file's, as it does for SmolLM2."""
    words = tiny.tokenizer()
    words.backend_tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split("x", "removed"), words.backend_tokenizer.pre_tokenizer]
    )
    settings = tiny.save(reference, tmp_path, words) / "tokenizer_config.json"
    settings.write_text(json.dumps({"tokenizer_class": "GPT2Tokenizer"}))
    assert find_tokenizer(tmp_path, Settings()).tokenize("axb") == ["a", "x", "b"]
    assert find_tokenizer(tmp_path, Settings(protocol="llama.cpp")).tokenize("axb") == ["a", "b"]


def test_only_replies_are_scored(reference, candidate):
    comparison = tiny.compare(reference, candidate, text=CHAT)
    assert tiny.scored_text(comparison) == ["yes</s>You asked.</s>"]
    tokens = tiny.tokenizer().apply_chat_template(CHAT)["input_ids"][:-1]
    last_reply = tiny.true_kl(reference, candidate, [tokens])[-11:]
    assert_allclose(comparison.candidates[0].token_kl[4:], last_reply, rtol=1e-5)


def test_a_template_that_rewrites_earlier_turns(reference):
    words = tiny.tokenizer(
        template=tiny.TEMPLATE.replace(
            "m.content", "m.content.split('|')[-1] if not loop.last else m.content"
        )
    )
    chat = [{**m, "content": "hm|" + m["content"]} if m["role"] == "assistant" else m for m in CHAT]
    assert scored(reference, text=chat, tokenizer=words) == ["hm|yes</s>", "hm|You asked.</s>"]


def test_a_template_that_adds_a_system_prompt(reference):
    added = "{% if messages[0].role != 'system' %}<|turn|>system\nHelp.</s>{% endif %}"
    words = tiny.tokenizer(template=added + tiny.TEMPLATE)
    assert scored(reference, text=CHAT[1:], tokenizer=words) == ["yes</s>You asked.</s>"]


def test_a_base_model_borrows_its_fine_tunes_template(reference, folders, tmp_path):
    base = tiny.save(reference, tmp_path, tiny.tokenizer(template=None))
    comparison = compare_models(base, folders[1], text=CHAT)
    assert tiny.scored_text(comparison) == ["yes</s>You asked.</s>"]
    assert f"chat template is {folders[1]}'s" in comparison.protocol.rule
    with pytest.raises(ValueError, match="has a chat template"):
        compare_models(base, "int8", text=CHAT)


def test_the_built_in_text(folders):
    comparison = compare_models(*folders)
    assert comparison.protocol.documents >= 10
    assert comparison.protocol.tokens > 10_000
    assert "Библиотека" in "".join(tiny.scored_text(comparison))


def test_files_as_people_save_them(tmp_path):
    records = [{"text": "one\u2028two"}, {"text": ""}, {"messages": CHAT}]
    clean, messy = tmp_path / "a.jsonl", tmp_path / "B.JSONL"
    clean.write_text("\n".join(map(json.dumps, records)))
    lines = "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    lines = lines.replace('"text"', '"Text"').replace('"role": "user"', '"Role": "User"')
    messy.write_bytes(lines.encode("utf-8-sig") + b"\r\n")
    assert [each.content for each in read_text(messy).documents] == ["one\u2028two", CHAT]
    assert read_text(messy).sha256() == read_text(clean).sha256()
    plain = tmp_path / "c.txt"
    plain.write_bytes("é\r\nb\r\n\r\n".encode("utf-8-sig"))
    assert read_text(plain).documents == [Document("c.txt", "é\nb")]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (json.dumps([{"text": "one"}, {"text": None}, {"messages": CHAT}]), ["1[0]", "1[2]"]),
        (json.dumps(["one", CHAT], indent=2), ["1[0]", "1[1]"]),
        ("\n" + json.dumps({"text": "one"}, indent=2) + "\n" + json.dumps(CHAT), ["2", "5"]),
    ],
)
def test_arrays_and_indented_records(tmp_path, content, names):
    path = tmp_path / "my data.json"
    path.write_text(content)
    first, second = (f"my data.json:{name}" for name in names)
    assert read_text(path).documents == [Document(first, "one"), Document(second, CHAT)]


def test_content_in_parts_is_joined():
    parts = [{"type": "text", "text": "You "}, {"type": "text", "text": "asked."}]
    assert read_text([*CHAT[:-1], {**CHAT[-1], "content": parts}]) == read_text(CHAT)
    with pytest.raises(ValueError, match="must hold text alone"):
        read_text([{"role": "user", "content": [{"type": "image", "url": "a.png"}]}])


def test_a_table_is_read_by_its_column():
    table = pd.DataFrame({"text": tiny.TEXTS})
    assert read_text(table["text"]) == read_text(tiny.TEXTS)
    with pytest.raises(TypeError, match="one column of the table"):
        read_text(table)


def test_text_past_the_limits(reference, tmp_path):
    with (tmp_path / "large.txt").open("w") as file:
        file.truncate(10**9 + 1)
    with pytest.raises(ValueError, match="over the limit of 1 GB"):
        read_text(tmp_path / "large.txt")
    with pytest.raises(ValueError, match="20,000,001 characters in one piece"):
        tiny.compare(reference, reference, text="a" * 20_000_001)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "a.jsonl is empty"),
        (b'{"text": "a"}\n{"text": ', "a.jsonl:2 is not JSON or JSON Lines"),
        (b'{"prompt": "a"}', r"a.jsonl:1 needs .*\['prompt'\]"),
        (b'{"text": 5}', "a.jsonl:1 needs a string"),
        (b'{"text": "\\ud83d"}', "a.jsonl:1 has half of a character"),
        (b'{"messages": [{"role": "gpt", "content": "a"}]}', "a.jsonl:1: each message needs"),
        ('{"text": "a"}'.encode("utf-16"), "a.jsonl is not UTF-8"),
        ('{"text": "a"}'.encode("utf-16-le"), "a.jsonl:1 is not JSON"),
    ],
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "a.jsonl").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_text(tmp_path / "a.jsonl")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": ""}, "is empty"),
        ({"text": [" \n"]}, "is empty"),
        ({"text": []}, "is empty"),
        ({"text": "a"}, "too short"),
        ({"text": "a" * 15, "protocol": "llama.cpp", "window": 8}, "too short for the llama.cpp"),
        ({"text": CHAT, "protocol": "llama.cpp"}, "not conversations"),
        ({"text": CHAT[:2]}, "no assistant's reply"),
        ({"text": str(Path(__file__))}, "pass Path"),
        ({"text": "data/absent.txt"}, "pass Path"),
        ({"text": "a" * 600, "window": 600}, "reads at most 512 tokens"),
    ],
)
def test_bad_text(reference, options, message):
    with pytest.raises(ValueError, match=message):
        tiny.compare(reference, reference, **options)


def test_sentencepiece_tokens_are_spelled_out():
    vocabulary = Vocabulary(["▁caf", "<0xC3>", "<0xA9>"], [])
    assert vocabulary.pieces([0, 1, 2]) == [" caf", "", "é"]
    assert vocabulary.label(1) == "\\xc3"
