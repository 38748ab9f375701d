//! Single key presses, from a terminal or a pipe.

use std::io::{Read, stdin};

use anyhow::Result;
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
};

pub const QUIT: u8 = b'q';
const CONTROL_D: u8 = 4;

/// While this lives, the terminal neither waits for Enter nor echoes.
pub struct Keys {
    pressed: mpsc::UnboundedReceiver<u8>,
    before: Option<Termios>,
}

impl Keys {
    pub fn listen() -> Result<Self> {
        let (sender, pressed) = mpsc::unbounded_channel();
        // These would otherwise end the process with the terminal still changed.
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let (mut signals, sender) = (signal(kind)?, sender.clone());
            tokio::spawn(async move { signals.recv().await.map(|()| sender.send(QUIT)) });
        }
        let before = termios::tcgetattr(stdin()).ok();
        if let Some(mut modes) = before.clone() {
            modes.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
            modes.special_codes[SpecialCodeIndex::VMIN] = 1;
            modes.special_codes[SpecialCodeIndex::VTIME] = 0;
            termios::tcsetattr(stdin(), OptionalActions::Now, &modes)?;
        }
        // A thread of its own, because a pending read of tokio's stdin would keep `main` from ending.
        std::thread::spawn(move || {
            let bytes = stdin().lock().bytes().map_while(Result::ok);
            let keys = bytes.map(|key| if key == CONTROL_D { QUIT } else { key });
            keys.map(|key| sender.send(key)).all(|sent| sent.is_ok())
        });
        Ok(Self { pressed, before })
    }

    /// The end of the input is no key, so a watch with nothing to read from goes on watching.
    pub async fn next(&mut self) -> u8 {
        self.pressed.recv().await.unwrap_or(QUIT).to_ascii_lowercase()
    }
}

impl Drop for Keys {
    fn drop(&mut self) {
        if let Some(modes) = &self.before {
            let _ = termios::tcsetattr(stdin(), OptionalActions::Now, modes);
        }
    }
}
