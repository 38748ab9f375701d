use serde_json::json;
use trace::{Event, EventKind, Trace};

use super::*;

const PASSWORD: &str = "c0rrect&\"horse\"";

fn knowing(value: &str) -> Redactor {
    let secrets = Secrets::default();
    secrets.add_object(&json!({ "data": { "pw": BASE64.encode(value) } }));
    secrets.redactor()
}

#[test]
fn a_value_is_redacted_in_each_form_that_programs_print() {
    let numbers = format!("{:?}", PASSWORD.as_bytes());
    let numbers = numbers.trim_matches(['[', ']']);
    for form in [
        PASSWORD,
        &BASE64.encode(PASSWORD),
        r#"c0rrect&\"horse\""#,
        r#"c0rrect\u0026\"horse\""#,
        numbers,
        &numbers.replace(',', ""),
    ] {
        assert_eq!(knowing(PASSWORD).text(&format!("é={form};")), "é=[redacted pw];", "{form}");
    }
    assert_eq!(knowing(PASSWORD).text("stayed c0rre…"), "stayed [redacted pw]…");
    for user in ["a:", "ab:", "abc:"] {
        let redacted = knowing(PASSWORD).text(&BASE64.encode(format!("{user}{PASSWORD}@")));
        assert!(redacted.replace("[redacted pw]", "").len() <= 10, "{redacted}");
    }
}

#[test]
fn the_lines_and_the_json_strings_of_a_value_are_secret_too() {
    assert_eq!(knowing("first line\nsecond line\n").text("a second line"), "a [redacted pw]");
    assert_eq!(knowing(r#"{"auth":"opensesame"}"#).text("opensesame"), "[redacted pw]");
}

#[test]
fn ordinary_text_is_left_alone() {
    assert_eq!(knowing("admin").text("admin administers"), "[redacted pw] administers");
    for value in ["", "2", "True", "debug"] {
        assert_eq!(knowing(value).text("2 True debug"), "2 True debug");
    }
}

#[test]
fn a_secret_in_the_controllers_own_command_is_redacted_and_its_settings_are_not() {
    let command = "DB_PASSWORD=hunter2 API_KEY='k 12345' WORKERS=1234 TOKEN=$MINE ./manager --db=pg://app:sesame@db";
    let secrets = Secrets::default();
    secrets.add_command(command);
    assert_eq!(
        secrets.redactor().text(command),
        "DB_PASSWORD=[redacted DB_PASSWORD] API_KEY='[redacted API_KEY]' WORKERS=1234 TOKEN=$MINE \
         ./manager --db=pg://app:[redacted password]@db"
    );
}

#[test]
fn commands_and_patches_give_their_secrets_away() {
    let secrets = Secrets::default();
    secrets.add_command("kubectl create secret generic a --from-literal=one=first-1 --from-literal 'two=second 2'; x --docker-password=\"third-3\"");
    secrets.add_command("kubectl create configmap b --from-literal=colour=crimson");
    secrets.add_object(&json!([{ "op": "add", "path": "/stringData/four", "value": "fourth-4" }]));
    assert_eq!(
        secrets.redactor().text("first-1, second 2, third-3, fourth-4, crimson"),
        "[redacted one], [redacted two], [redacted docker-password], [redacted four], crimson"
    );
}

#[test]
fn a_value_that_spans_two_log_lines_is_redacted_from_both() {
    let mut trace =
        Trace::parse(include_str!("../../../trace/tests/fixtures/format-1.jsonl")).unwrap();
    assert_eq!(knowing(PASSWORD).trace(&trace).unwrap(), trace);
    let log = |line: &str| Event {
        us: 0,
        kind: EventKind::Log { who: "probe".into(), line: line.into() },
    };
    trace.events = ["it is c0rre", "ct&\"horse\" now", "done"].map(log).into();
    let redacted = ["it is [redacted pw]", "[redacted pw] now", "done"].map(log);
    assert_eq!(knowing(PASSWORD).trace(&trace).unwrap().events, redacted);
}

#[test]
fn a_value_is_redacted_as_it_was_typed_and_a_variable_is_not() {
    let redacted = |command: &str| {
        let secrets = Secrets::default();
        secrets.add_command(command);
        secrets.redactor().text(command)
    };
    assert_eq!(
        redacted(r"secret --from-literal=pw=S\!B\ d\$z"),
        "secret --from-literal=pw=[redacted pw]"
    );
    let harmless = "./manager --api-token=$TOKEN --no-token --leader-elect=false";
    assert_eq!(redacted(harmless), harmless);
}

#[test]
fn a_value_is_redacted_after_it_was_trimmed_or_masked() {
    assert_eq!(knowing("hunter2pw\n").text(&BASE64.encode("hunter2pw")), "[redacted pw]");
    let url = knowing("db://app:hunter2pw@db.lab-0123abcd.svc?key=opensesame");
    let masked = url.text("db://app:hunter2pw@db.$NAMESPACE.svc?key=opensesame or hunter2pw");
    assert_eq!(masked, "[redacted pw]$NAMESPACE[redacted pw] or [redacted pw]");
}

#[test]
fn the_password_in_a_url_is_redacted_alone_even_with_a_space() {
    let url = knowing("db://app:open sesame@db.example");
    assert_eq!(url.text("login with open sesame failed"), "login with [redacted pw] failed");
}
