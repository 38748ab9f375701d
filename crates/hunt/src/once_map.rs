//! A map whose values are computed once for each key, even if several tasks ask at the same time.

use std::{cell::RefCell, collections::HashMap, hash::Hash, rc::Rc};

use anyhow::Result;
use tokio::sync::OnceCell;

pub struct OnceMap<K, V>(RefCell<HashMap<K, Rc<OnceCell<Rc<V>>>>>);

impl<K, V> Default for OnceMap<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Hash + Eq, V> OnceMap<K, V> {
    /// An error is not kept, so the next caller computes the value again.
    pub async fn get_or_compute(
        &self,
        key: K,
        compute: impl AsyncFnOnce() -> Result<V>,
    ) -> Result<Rc<V>> {
        let cell = self.0.borrow_mut().entry(key).or_default().clone();
        cell.get_or_try_init(async || compute().await.map(Rc::new)).await.cloned()
    }

    pub fn get(&self, key: &K) -> Option<Rc<V>> {
        self.0.borrow().get(key)?.get().cloned()
    }

    pub fn insert(&self, key: K, value: V) {
        self.0.borrow_mut().insert(key, Rc::new(Rc::new(value).into()));
    }

    pub fn remove(&self, key: &K) {
        self.0.borrow_mut().remove(key);
    }
}
