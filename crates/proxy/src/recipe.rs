//! A fault as data: when it acts, and what it does.

use std::fmt;

use serde::{Deserialize, Serialize};
use trace::history::Effect;

use crate::{Action, Filter};

/// A fault that is not yet in force. It can be saved and printed, and injected into any run.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub when: Trigger,
    pub then: Action,
}

/// Which requests a fault acts on. Holds on lists and watches act on all that match.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trigger {
    pub requests: Filter,
    /// Only the writes that have this effect. That is known once the server has answered, so
    /// only an action on the reply can wait for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
    /// The one occurrence, counted from 1. `None` is all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nth: Option<usize>,
}

impl Recipe {
    /// Does `action` to each of `requests`.
    pub fn new(action: Action, requests: Filter) -> Self {
        Self { when: Trigger { requests, ..Trigger::default() }, then: action }
    }

    /// Acts on one occurrence alone, counted from 1.
    pub fn nth(mut self, nth: usize) -> Self {
        self.when.nth = Some(nth);
        self
    }

    /// See [`Trigger::effect`].
    pub fn with_effect(mut self, effect: Effect) -> Self {
        self.when.effect = Some(effect);
        self
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { when: Trigger { requests, effect, nth }, then } = self;
        match nth {
            Some(nth) => write!(f, "{then} number {nth} of the ")?,
            None => write!(f, "{then} all ")?,
        }
        let changes = if matches!(then, Action::Interrupt(_)) { "changes sent to " } else { "" };
        let which = match effect {
            None => "",
            Some(Effect::Created) => " that create",
            Some(Effect::Changed) => " that change something",
            Some(Effect::Nothing) => " that change nothing",
            Some(Effect::Deleted) => " that delete",
        };
        write!(f, "{changes}{requests}{which}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json, to_value};

    use super::*;

    #[test]
    fn a_recipe_is_saved_and_printed_whole() {
        let writes = Filter::resource("lab.example", "pools").writes().part("status").named("web");
        let recipe = Recipe::new(Action::LoseReply, writes).with_effect(Effect::Changed).nth(2);
        let requests = json!({ "only": "writes", "group": "lab.example", "resource": "pools",
            "subresource": "status", "name": "web" });
        let when = json!({ "requests": requests, "effect": "changed", "nth": 2 });
        let saved = json!({ "when": when, "then": "lose-reply" });
        assert_eq!(to_value(&recipe).unwrap(), saved);
        assert_eq!(
            from_value::<Recipe>(saved).unwrap().to_string(),
            "destroy the reply to number 2 of the writes for pools.lab.example/status named web \
             that change something"
        );
    }

    #[test]
    fn a_recipe_never_comes_back_wider_than_it_was() {
        assert!(to_value(Recipe::new(Action::Gate, Filter::all().and(|_| false))).is_err());
        let misspelt = json!({ "when": { "requests": { "nmae": "web" } }, "then": "gate" });
        assert!(from_value::<Recipe>(misspelt).is_err());
    }
}
