use super::*;

/// Joined at run time, so that scanners of this repository find no token in it.
fn made_up(prefix: &str) -> String {
    format!("{prefix}{}", "a1B2c3D4e5".repeat(4))
}

fn assert_redacts(text: &str, expected: &str) {
    assert_eq!(redact(text), expected);
    assert_eq!(redact(expected), expected, "redacting twice");
}

#[test]
fn tokens_are_known_by_their_shape() {
    let prefixes = ["sk-ant-api03-", "sk-proj-", "xoxb-12-", "xapp-1-", "ghp_", "github_pat_", "AIza", "hf_"];
    let others =
        [format!("AKIA{}", "J7QX".repeat(4)), [made_up("eyJ"), made_up("eyJ"), made_up("")].join(".")];
    for token in prefixes.map(made_up).into_iter().chain(others) {
        for frame in ["@", "use @.", "é@é", "\"a\\n@\"", "?k%3D@&x", "my-key-@ ", "(@, @)"] {
            assert_redacts(&frame.replace('@', &token), &frame.replace('@', MARK));
        }
    }
}

#[test]
fn secrets_are_known_by_their_place() {
    let (long, hex, password) = (made_up(""), "0a1b2c3d".repeat(4), "S3cr3tPassw0rd");
    for (frame, secret) in [
        ("curl -H 'Authorization: Bearer §' x", "abc.def-123"),
        ("Authorization: Basic §", "dXNlcjpwYXNz"),
        ("send bearer § along", &long),
        ("postgres://app:§@db:5432/shop", "p@ss:word"),
        ("redis://:§@cache", "hunter"),
        ("export DB_PASSWORD=§ && run", "swordfish"),
        ("AWS_SECRET_ACCESS_KEY=§\n", "wJalr/K7MDENG+bPxRfiCY"),
        ("aws_secret_access_key = §", "wJalr/K7MDENG+bPxRfiCY"),
        ("password: §", "hunter2"),
        ("{\"client_secret\": \"§\", \"a\": 1}", "abcd-1234"),
        ("{\\\"apiKey\\\":\\\"§\\\"}", "abcd1234"),
        ("password = '§'", "correct horse é"),
        ("mysql --password § -h db", "hunter2"),
        ("https://x.test/?access_token=§&b=1", "abcd1234"),
        ("https://hooks.slack.com/services/T01/B02/§", &long),
        ("  POSTGRES_PASSWORD: §\n", "supersecretpassword"),
        ("spring.datasource.password=§", "supersecret"),
        ("DB_PASSWORD=§", "ab&c9Xk2LmQp"),
        ("DB_PASSWORD=§; run", "Xk29fj;LmQp77"),
        ("DB_PASSWORD='§'", "$uperS3cret99"),
        ("DB_PASSWORD=\"§\"", "%k29fjLmQp"),
        ("password: §", "Xk2(9fjLmQp"),
        ("DB_PASSWORD_PROD=§", password),
        ("API_KEY_2=§", &hex),
        ("OPENAI_KEY=§", &hex),
        ("Uid=sa;Pwd=§;Database=shop", password),
        ("**Password:** §", password),
        ("postgres://app:§@db/x", "pa/ss9Word"),
        ("const apiKey: string = \"§\"", &hex),
        ("define('DB_PASSWORD', '§')", password),
        ("<password>§</password>", password),
        ("- name: DB_PASSWORD\n  value: §\n", "swordfish"),
        ("{\"name\": \"DB_PASSWORD\", \"value\": \"§\"}", password),
        ("curl -s \\\n -u admin:§ x.test", password),
        ("mysql -uroot -p§ shop", password),
        ("aws configure set aws_secret_access_key §", "wJalr/K7MDENG+bPxRfiCY"),
        ("{\"auth\": \"§\"}", "dXNlcjpwYXNzd29yZA=="),
    ] {
        assert_redacts(&frame.replace('§', secret), &frame.replace('§', MARK));
    }
}

#[test]
fn a_key_block_goes_whole_even_with_an_end_missing() {
    let edge = |which| format!("-----{which} RSA PRIVATE KEY-----");
    let (begin, end, line) = (edge("BEGIN"), edge("END"), made_up("MIIE+/"));
    let headers = "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n";
    for (text, expected) in [
        (format!("a\n{begin}\n{line}\nQQ==\n{end}\nb"), "a\n[redacted]\nb"),
        (format!("\"{begin}\\n{line}\\n{end}\\n\""), "\"[redacted]\\n\""),
        (format!("a {begin}\n{headers}\n{line}\n{line}\nQQ==\nis the key"), "a [redacted]\nis the key"),
        (format!("{begin}\r\n  2\t{line}\r\n  3\t{line}"), "[redacted]"),
        (format!("$ tail key\n{line}\n{line}\nQQ==\n{end}\nb"), "$ tail key\n[redacted]\nb"),
    ] {
        assert_redacts(&text, expected);
    }
}

#[test]
fn ordinary_code_and_prose_are_left_alone() {
    for text in [
        "commit 3f786850e387550fdab836ed7e6dc881de23001b and 0593b229-faaf-50a1-bef1-dda2b78da4aa",
        "let token = lexer.next_token(); password = input(\"Password: \")",
        "fn login(password: &str, token: Option<Token>, secret: SecretString)",
        "if token == \"abcd12345\" { Token::Ident2 } token = \"identifier\"",
        "API_KEY=$API_KEY TOKEN=${GH_TOKEN} PASSWORD=<yours> SECRET= make2test",
        "max_tokens: 40960000, token: 12345678, api_key = settings.api_key",
        "the sk-learn-compatible-estimator and task-management-system-2024",
        "The password: it must be long. A bearer of responsibilities. Authorization: required",
        "https://example.com:8080/a@b ssh://git@host/x postgres://u:${PW}@db",
        "A key starts with -----BEGIN PRIVATE KEY----- and then some text follows.",
        "-----BEGIN PUBLIC KEY-----\nMIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8A\n-----END PUBLIC KEY-----",
        "def getpass(prompt='Password: ', stream=None): url = 'password=' + typed",
        "密码：没有 token=",
        "const STORAGE_KEY: X509HardwareKeyUsageFlags = 4;",
        "password = get_password()\npassword: String\nDB_PASSWORD: string\nDB_PASSWORD: SecretStr",
        "DB_PASSWORD: process.env.DB_PASSWORD\nDB_PASSWORD: password,\nself.password=hashed",
        "DB_PASSWORD='$DB_PASSWORD' TOKEN=\"${s3cretToken}\" PASSWORD=\"%DB_PASSWORD%\" password=\"%s\"",
        "DB_PASSWORD_FILE=/run/secrets/db1 PWD=/home/u2/src pwd = os.getcwd() auth: BasicAuthHandler",
        "CACHE_KEY=3f786850e387550fdab836ed7e6dc881 SORT_KEY=created_at_2024",
        "password: b64decode(\nlet token: Token = next(); f('DB_PASSWORD', 'DB_USER') ['password', 'email']",
        "- name: DB_HOST\n  value: db2.internal\n<password>${env.PW}</password>",
        "docker run -u 1000:1000 --name mysql -p3306:3306; mysql -p shop; curl -u me:$PW; mkdir -pv a",
        "http://localhost:5173/@vite/client http://host:${PORT}/a1@b",
    ] {
        std::assert_matches!(redact(text), Cow::Borrowed(_), "{text}");
    }
}

/// Each of these would take hours if the text after a mark were read again for every later one.
#[test]
fn a_text_of_nothing_but_marks_is_read_once() {
    let edge = |which| format!("{}-----{which} PRIVATE KEY-----", made_up(""));
    for mark in [
        "token:",
        "token]:",
        "a_key=",
        "value:",
        "a://b:c/",
        " -p",
        "</token",
        "TOKEN=a;",
        "authorization:",
        "a://",
        &edge("BEGIN"),
        &edge("END"),
    ] {
        let text = mark.repeat(100_000);
        assert!(redact(&text).len() <= 2 * text.len());
    }
}

#[test]
fn no_cut_of_a_text_panics() {
    let key = "-----BEGIN PRIVATE KEY-----";
    let text = format!(
        "é{key}é{} password=\"é\\é a://é:é@é --token é curl -u é:é <token>é</token> ('TOKEN', 'é') Authorization: é%{}",
        made_up(""),
        made_up("sk-")
    );
    let cuts: Vec<usize> = text.char_indices().map(|(at, _)| at).collect();
    for (index, start) in cuts.iter().enumerate() {
        for end in &cuts[index..] {
            assert!(redact(&text[*start..*end]).len() <= end - start + 3 * MARK.len());
        }
    }
}
