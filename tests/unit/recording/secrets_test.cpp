#include <random>
#if __has_include(<catch2/generators/catch_generators.hpp>)
#include <catch2/generators/catch_generators.hpp>
#endif

#include "base/text.h"
#include "recording/format.h"
#include "recording/masker.h"
#include "recording/metadata_codec.h"
#include "recording/program_name.h"
#include "recording/reader.h"
#include "tests/unit/support.h"

namespace sprof::recording {
namespace {

using Words = std::vector<std::string>;

// In these tests, bars part the arguments of a command.
Words split(std::string_view line) {
  Words words;
  while (!line.empty()) words.emplace_back(take_until(line, '|'));
  return words;
}

std::string join(const Words& words) {
  std::string line;
  for (const std::string& word : words) line += (&word == words.data() ? "" : "|") + word;
  return line;
}

std::string masked_command(Masker& masker, std::string_view line) {
  Session session;
  session.command = split(line);
  return join(masker.masked(session).command);
}

std::string masked_command(std::string_view line) {
  Masker masker;
  return masked_command(masker, line);
}

std::string masked_source(const std::string& text) {
  return Masker().masked(text, TextKind::kSource);
}

// Puts the secret where the expected text has its masks.
std::string with(std::string text, const std::string& secret) {
  for (size_t at = 0; (at = text.find("***", at)) != std::string::npos; at += secret.size()) {
    text.replace(at, 3, secret);
  }
  return text;
}

// Made at run time, so that no scanner takes this file for a leak.
std::string generated(size_t size, std::string_view letters = "aZ3bY7cXd1WeVf9") {
  std::string text;
  while (text.size() < size) text += letters;
  return text.substr(0, size);
}

const std::string kHash = generated(40, "3f9a0c71be");

TEST_CASE("a credential is masked by its name or place in a command", "[secrets]") {
  const char* expected = GENERATE(
      "python|t.py|--token|***|--lr|3", "t|--api-key=***|x", "t|--hf_token|***", "t|-password|***",
      "t|--hub_token=***", "t|--clientSecret|***", "t|--wandb-key|***", "t|--db-pass|***",
      "env|HF_TOKEN=***|PGPASSWORD=***|python", "env|AWS_SECRET_ACCESS_KEY=***|t",
      "t|wandb.api_key=***|lr=3", "t|++logger.token=***", "t|--opts|a=1,token=***,b=2",
      "sh|-c|HF_TOKEN=*** python t.py --password *** --lr 3", "bash|-lc|export API_KEY='***'; t",
      "sh|-c|t --token \"***\" x", "python|-c|login(token='***'); go()",
      R"(t|--config|{"api_key": "***", "lr": 3})", R"(sh|-c|t "{\"password\":\"***\"}")",
      "trainer --token *** --lr 3", "sh|-c|t --token \\\n  ***", "t|postgres://me:***@db:5432/x",
      "t|--url=redis://:***@db", "t|me:***@db.example", "t|https://h/x?a=1&token=***&b=2",
      "t|https://h/x?key=***",
      "t|https://b.s3/x?X-Amz-Credential=***&X-Amz-Expires=60&X-Amz-Signature=***",
      "t|https://a.blob/x?sv=2020&sig=***", "curl|-H|Authorization: Bearer ***|u",
      "curl|-H|Authorization: Basic ***", "curl|-H|X-Api-Key: ***", "curl|-H|Cookie: ***",
      "curl|-u|me:***|u", "mysql|-u|me|-p***|db", "sshpass|-p|***|ssh", "docker|login|-u|me|-p|***",
      "redis-cli|-h|db|-a|***", "aws|configure|set|aws_secret_access_key|***",
      "t|Server=db;Password=***;Port=1", "t|host=db password=*** port=1",
      "t|https://me@corp.example:***@h/simple", "t|Uid=me;Pwd=***;", "t|--pwd|***",
      "curl|-su|me:***|u", "curl|u?a&b|-ume:***", "t|WANDB.API_KEY|***|SOLVER.LR|3");
  const std::string secret =
      GENERATE(as<std::string>(), "hunter2", "swordfish", kHash, generated(300));
  CHECK(masked_command(with(expected, secret)) == expected);
  CHECK(masked_command(expected) == expected);
}

TEST_CASE("a password may hold any character", "[secrets]") {
  CHECK(masked_command("t|--password|a b;c&'d(|x") == "t|--password|***|x");
  CHECK(masked_command("t|db.password=a b,c=d|x") == "t|db.password=***|x");
  CHECK(masked_command("t|--password|123456") == "t|--password|***");
  CHECK(masked_command("t|ftp://me:p@ss@host/a@b") == "t|ftp://me:***@host/a@b");
  CHECK(masked_command("t|s3://id:ab/cd@bucket/x") == "t|s3://id:***@bucket/x");
}

TEST_CASE("a vague name needs a value that looks generated", "[secrets]") {
  const char* expected = GENERATE("t|--key|***", "env|HF_TOKEN_READ=***", "wandb|login|***",
                                  "git|clone|https://***@host/r.git", "t|--use_auth_token|***");
  CHECK(masked_command(with(expected, kHash)) == expected);
  CHECK(masked_command(with(expected, "loss")) == with(expected, "loss"));
}

TEST_CASE("a well-known kind of key is masked wherever it stands", "[secrets]") {
  const std::string key = GENERATE(
      "hf_" + generated(34), "hf_" + generated(34, "abc"), "ghp_" + generated(36),
      "sk-" + generated(48), "sk-ant-api03-" + generated(90), "github_pat_" + generated(80),
      "glpat-" + generated(20), "xoxb-12-" + generated(24), "AKIA" + generated(16, "QW3E"),
      "AIza" + generated(35), "eyJ" + generated(20) + ".eyJ" + generated(30) + "." + generated(43));
  CHECK(masked_command("t|" + key + "|x") == "t|***|x");
  CHECK(Masker().masked("/runs/a_" + key + "/t.py") == "/runs/a_***/t.py");
  CHECK(masked_source("go('" + key + "')") == "go('***')");
}

TEST_CASE("a random word in a command is masked", "[secrets]") {
  CHECK(masked_command("t|" + generated(32) + "|-x=" + generated(24)) == "t|***|-x=***");
}

TEST_CASE("ordinary arguments stay as they are", "[secrets]") {
  const std::string line = GENERATE(
      as<std::string>(), "t|--tokenizer|bert|--tokenizer_name=gpt2",
      "t|--max-tokens|512|--max_new_tokens=20000",
      "t|--pad_token|<pad>|--eos-token=END|--pad_token_id|50256", "t|--token|--lr|3",
      "t|--token|$HF_TOKEN", "t|--use-auth-token|data.txt|--no-auth|x",
      "t|--token-file|/run/token|--password-stdin|x", "t|--credentials|/home/Me/key.json",
      "t|--key|loss|--sort-key=length|--keys|a,b", "t|token=true",
      "t|--revision|" + kHash + "|commit=" + kHash + "|--cache-key|" + kHash,
      "git|checkout|" + kHash, "t|--run|123e4567-e89b-12d3-a456-426614174000",
      "t|--forward-pass|fused|--passes|3|--author|me",
      "t|https://host:8080/a@b?page=2|git@host:a/b.git|ssh://git@host/r",
      "t|docker://ubuntu:22.04@sha256:" + kHash, "docker|run|--user|1000:1000|-p|80:80",
      "t|sk-learn-is-a-library-for-python|hf_hub_download",
      "t|--model|Wav2Vec2ForSequenceClassification|meta-llama/"
      "Meta-Llama-3.1-8B-Instruct|TinyLlama-1.1B-Chat-v1.0",
      "t|Qwen2VLForConditionalGeneration|Mixtral-8x7B-Instruct-v0|--sigma|0.5|--signal|TERM",
      "python|-c|sorted(x, key=lambda r: r); f(token=os.environ['T'])",
      "env|PWD=/Work|OLDPWD=/Home|TOKENIZERS_PARALLELISM=false|t", "apptainer|--pwd|/Work",
      "t|--name|DeepLabV3Plus_ResNet101_OS16|ConvNeXtV2_FCMAE_IN1K|DeBERTaV3_SQuADv2_LoRA",
      "t|--max_new_token|4096|--num_query_token|1024", "python|-u|pkg.mod:main",
      "pip|install|git+ssh://git@host:me/repo@v1",
      "python|-c|from multiprocessing.spawn import spawn_main; "
      "spawn_main(tracker_fd=5)|--multiprocessing-fork");
  CHECK(masked_command(line) == line);
}

TEST_CASE("literal credentials in source are masked, and lines keep their numbers", "[secrets]") {
  const char* expected = GENERATE(
      R"(HF_TOKEN = "***")", "login(token='***', x=1)", R"(api_key: str = "***"  # ours)",
      R"(os.environ["WANDB_API_KEY"] = "***")", R"({"password": "***", "user": "me"})",
      "API_KEY = (\n    \"***\"\n)", R"(secret = b"***")", R"(token = """***""")",
      R"(os.getenv("HF_TOKEN", "***"))", "run([\"t\", \"--token\",\n  \"***\"])",
      R"(add_argument("--api-key", type=str, default="***"))", R"(system("t --token *** -v"))",
      R"(get("https://me:***@host/x?sig=***"))", R"(headers = {"Authorization": "Bearer ***"})",
      R"(get(url, auth=("***", "***")))", R"(HTTPBasicAuth("me", "***"))", "# password=***",
      R"(const char token[] = "***";)", R"(#define API_KEY "***")",
      R"(connect("host=db password=***"))", R"(if password == "***":)", R"(pwd = "***")",
      "run(\"\"\"\nexport HF_TOKEN=***\n\"\"\")", "c = '''it's\npassword: ***\n'''",
      "c = \"\"\"\ntoken = \"***\"\n\"\"\"", R"(api_key = os.getenv("K") or "***")",
      R"(password = SecretStr("***"))", "go(api_key=\n  '***')");
  CHECK(masked_source(with(expected, "correct-horse9")) == expected);
}

TEST_CASE("a private key is masked on all its lines", "[secrets]") {
  const auto armoured = [](const std::string& body) {
    const std::string label = std::string("PRIVATE") + " KEY-----";
    return "-----BEGIN " + label + body + "-----END " + label;
  };
  CHECK(masked_source(armoured("\n" + generated(64) + "\n" + generated(64) + "\n")) ==
        armoured("***\n\n\n"));
}

TEST_CASE("code that only handles credentials or tokens stays as it is", "[secrets]") {
  const std::string line =
      GENERATE(as<std::string>(),
               R"(Tokenizer(pad_token="<pad>", unk_token="[UNK]", eos_token="endoftext"))",
               "sorted(rows, key=lambda row: row.size)", "token = tokens[i]",
               "login(token=token, password=args.password)", R"(token = os.environ["HF_TOKEN"])",
               R"(if token == "the":)", "def f(token: str, password: Optional[str] = None):",
               R"(url = base + "?token=" + token + "&x=1")",
               R"(url = f"https://{user}:{password}@host?token={token}")",
               R"(headers = {"Authorization": f"Bearer {key}"})",
               R"(add_argument("--token", "-t", help="pass --token to log in"))",
               R"(for name in ["HF_TOKEN", "WANDB_API_KEY"]:)", R"(batch.sort(key="length"))",
               "if not token: return", "token: Token | None = None",
               "# the next token: chosen at random", "query, key = x[a:b@c], Token::kEnd",
               R"(password = "")", R"(getpass("Password: ") or input("x"))",
               "revision = '" + kHash + "'", "# uses Bearer authentication",
               "'''Logs in.\n\ntoken: The one to use.\n'''\nlogin(token=token)",
               R"(password = getpass("Password"))");
  CHECK(masked_source(line) == line);
}

TEST_CASE("a credential that was seen once is known anywhere", "[secrets]") {
  Masker masker;
  masker.learn_from({"MY_TOKEN=correct-horse9-staple", "DB=pg://me:s3cr3t-pass@db",
                     "PGPASSWORD=postgres", "GIT_COMMIT=" + kHash,
                     "GOOGLE_APPLICATION_CREDENTIALS=/etc/key.json"});
  CHECK(masked_command(masker, "t|--api-key|battery99") == "t|--api-key|***");
  CHECK(masked_command(masker, "t|battery99|s3cr3t-pass|correct-horse9-staple") == "t|***|***|***");
  CHECK(masker.masked("correct-horse9-") == "***");  // As the kernel cuts a thread's name.
  const std::string harmless = "t|postgres|/etc/key.json|" + kHash;
  CHECK(masked_command(masker, harmless) == harmless);
}

TEST_CASE("a guess is followed into other commands, but not into paths and names", "[secrets]") {
  Masker masker;
  masker.learn_from({"PWD=/Runs/Today"});
  CHECK(masked_command(masker, "t|--key|" + kHash + "|--token|Assistant") ==
        "t|--key|***|--token|***");
  CHECK(masked_command(masker, "child|" + kHash) == "child|***");
  const std::string frame = "Assistant.forward (/Runs/Today/" + kHash + "/t.py)";
  CHECK(masker.masked(frame) == frame);
}

TEST_CASE("masking any text keeps its lines and its arguments", "[secrets]") {
  const Words pieces = {"token", "--password", "key", "=",   ":",    " ",       "\"", "'",
                        "\\",    "\n",         "|",   "://", "@",    "Bearer ", ",",  "(",
                        "#",     "x",          "?",   "-c",  "\xff", kHash};
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (size_t count = random() % 12; count > 0; --count) text += pieces[random() % pieces.size()];
    text += round % 2 == 0 ? "" : "x";
    CAPTURE(text);
    REQUIRE(std::ranges::count(masked_source(text), '\n') == std::ranges::count(text, '\n'));
    Session session;
    session.command = split(text + "|last");
    REQUIRE(Masker().masked(session).command.size() == session.command.size());
  }
}

TEST_CASE("a recording that holds credentials is masked as it is read", "[secrets]") {
  Session session;
  session.command = {"t", "--token", "battery99"};
  std::string records;
  encode(records, session);
  encode(records, Process{1, 1, 0, {"child", "battery99"}, {}, {}, {}});
  encode(records, Thread{1, 1, 1, "get battery99"});
  {
    protozero::pbf_writer chunk(records);
    chunk.add_string(field::record::kNotice, "about battery99");
    {
      protozero::pbf_writer text(chunk, field::record::kString);
      text.add_uint32(field::string::kId, 1);
      text.add_string(field::string::kText, "in battery99");
    }
    protozero::pbf_writer(chunk, field::record::kSample).add_uint32(field::sample::kRegion, 1);
  }
  const test::ScratchFile file(file_header() + ChunkPacker().pack(1, records));

  struct Texts : Visitor {
    void on_process(const Process& process) override { seen.push_back(process.command[1]); }
    void on_thread(const Thread& thread) override { seen.push_back(thread.name); }
    void on_sample(const Sample& sample, uint32_t /*stack*/, const Segment& /*segment*/) override {
      seen.emplace_back(sample.region);
    }
    Words seen;
  } texts;
  Reader reader(file.path());
  reader.read(texts);

  CHECK(join(texts.seen) == "***|get ***|in ***");
  CHECK(join(reader.summary().session.command) == "t|--token|***");
  CHECK(join(reader.summary().notices) == "about ***");
}

TEST_CASE("a command without its arguments is its program and script", "[secrets]") {
  using Case = std::pair<const char*, const char*>;
  const auto [line, kept] =
      GENERATE(Case{"python|train.py|--lr|3|other.py", "python|train.py"},
               Case{"/my env/python3.12|-u|-X|dev|-Wignore|a b.py|x", "/my env/python3.12|a b.py"},
               Case{"python|-um|pkg.train|x", "python|-m|pkg.train"},
               Case{"python|-mpytest|x", "python|-m|pytest"},
               Case{"python|-c|print(1)|x.py", "python|-c"}, Case{"python|-|x", "python"},
               Case{"torchrun|--nproc-per-node|2|train.py|x", "torchrun|train.py"},
               Case{"torchrun|--standalone|-m|pkg|x", "torchrun|-m|pkg"},
               Case{"env|A=b.py|/bin/python3|-m|pkg|x", "env|python3|-m|pkg"},
               Case{"bash|run|x", "bash|run"}, Case{"sh|-c|python train.py", "sh"},
               Case{"curl|https://host/get.sh", "curl"}, Case{"worker --name x||", "worker"},
               Case{"/bin/python train.py --name x", "/bin/python|train.py"}, Case{"", ""});
  CHECK(join(program_and_script(split(line))) == kept);
}

}  // namespace
}  // namespace sprof::recording
