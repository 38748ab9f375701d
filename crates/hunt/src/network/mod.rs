//! Lets several copies of a controller listen on the same port, and lets the API server call the
//! webhooks of each.

mod private;
mod relay;

pub use self::{
    private::{ENTER_COMMAND, PrivateNetwork, enter},
    relay::{Address, Relay},
};
