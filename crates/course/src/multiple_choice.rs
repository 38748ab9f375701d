//! A question with fixed choices, as an `exercise.toml` states its prediction.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct MultipleChoice {
    pub question: String,
    pub choices: Vec<AnswerChoice>,
}

#[derive(Deserialize)]
pub struct AnswerChoice {
    pub text: String,
    #[serde(default)]
    pub right: bool,
    /// Why the choice is right or wrong.
    #[serde(default)]
    pub explanation: String,
}
