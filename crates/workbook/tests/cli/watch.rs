//! Tests `workbook watch`, which checks an exercise each time it is saved, in a pseudo-terminal.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command},
    sync::{Arc, Mutex},
};

use rustix::{
    pty::{self, OpenptFlags},
    termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize},
};

use crate::{
    small_course::{SmallCourse, solution},
    test_env::{TestEnv, wait_for},
};

struct Terminal {
    child: Child,
    keyboard: File,
    /// What has been printed and not yet expected.
    screen: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn run(mut command: Command) -> Self {
        let keyboard = File::from(
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap(),
        );
        pty::unlockpt(&keyboard).unwrap();
        tcsetwinsize(&keyboard, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let end = || pty::ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        let child =
            command.env("NO_COLOR", "1").stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let (mut output, filling) = (keyboard.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                filling.lock().unwrap().extend(&bytes[..length]);
            }
        });
        Self { child, keyboard, screen }
    }

    /// Waits for `expected` to be printed, and returns the output up to there.
    fn expect(&self, expected: &str) -> String {
        wait_for(expected, || {
            let mut screen = self.screen.lock().unwrap();
            let at = screen.windows(expected.len()).position(|it| it == expected.as_bytes())?;
            let taken: Vec<u8> = screen.drain(..at + expected.len()).collect();
            Some(String::from_utf8_lossy(&taken).into_owned())
        })
    }

    /// Waits for the line that lists the keys, which is printed last, and returns what the 24 rows then show.
    fn visible_text(&self) -> String {
        let printed = self.expect("q:quit");
        let rows = printed.lines().flat_map(|line| {
            let letters: Vec<char> = line.trim_end().chars().chain([' ']).collect();
            letters.chunks(81).map(String::from_iter).collect::<Vec<_>>()
        });
        let rows: Vec<String> = rows.collect();
        rows[rows.len().saturating_sub(23)..].concat()
    }

    fn press(&mut self, key: &str) {
        self.keyboard.write_all(key.as_bytes()).unwrap();
    }

    fn echoes(&self) -> bool {
        tcgetattr(&self.keyboard)
            .unwrap()
            .local_modes
            .contains(LocalModes::ECHO | LocalModes::ICANON)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("{}", String::from_utf8_lossy(&self.screen.lock().unwrap()));
        }
    }
}

#[test]
fn a_learner_solves_exercise_1_on_one_cluster() {
    let env = TestEnv::new();
    let course = SmallCourse::new(&env, 6);
    let mut terminal = Terminal::run(course.workbook(&["watch"]));
    terminal.expect("Checking 1:");
    let screen = terminal.visible_text();
    assert!(screen.contains("FAIL  1") && screen.contains("The Roster still listed"), "{screen}");
    let server = env.wait_for_process("kube-apiserver");
    assert!(!terminal.echoes());
    for (key, shows) in [("h", "Hint 1 of 3"), ("l", "1 failed"), ("o", "file://")] {
        terminal.press(key);
        let screen = terminal.visible_text();
        assert!(screen.contains(shows) && screen.contains("FAIL  1"), "{screen}");
    }
    course.save("src/main.rs", &format!("fn main() {{\n{}}}", "let _: u8 = \"\";\n".repeat(9)));
    let screen = terminal.visible_text();
    assert!(screen.contains("FAIL  1") && screen.contains("main.rs:2:"), "{screen}");

    // This would keep the drill waiting, and then fail with `never-connected`.
    course.save("src/main.rs", "fn main() { std::thread::park(); main() }");
    let stuck = env.wait_for_process("exercise-01");
    course.solve();
    let screen = terminal.visible_text();
    assert!(
        screen.contains("PASS  1") && screen.contains("Chapter 2:") && !screen.contains("FAIL"),
        "{screen}"
    );
    assert!(env.processes().iter().all(|process| process.id != stuck));
    assert_eq!(env.wait_for_process("kube-apiserver"), server);

    course.save("notes.md", &solution("notes.md"));
    terminal.expect("question 1 is right");
    for (key, shows) in [("n", "Checking 2:"), ("p", "Checking 1:"), ("r", "Checking 1:")] {
        terminal.press(key);
        terminal.expect(shows);
    }
    terminal.press("q");
    assert!(terminal.child.wait().unwrap().success() && terminal.echoes());
    env.assert_nothing_is_left();
    assert!(env.read("state/progress.toml").contains("passed"));
}

#[test]
fn an_interrupted_watch_restores_the_terminal() {
    let env = TestEnv::new();
    let course = SmallCourse::new(&env, 7);
    let mut terminal = Terminal::run(course.workbook(&["watch", "1"]));
    env.wait_for_process("kube-apiserver");
    let id = rustix::process::Pid::from_child(&terminal.child);
    rustix::process::kill_process(id, rustix::process::Signal::INT).unwrap();
    assert!(terminal.child.wait().unwrap().success() && terminal.echoes());
    env.assert_nothing_is_left();
}
