//! Accounts and their organisation.

mod accounts;
mod bootstrap;

use crate::facade::facade;
pub use accounts::NewAccount;
pub(crate) use bootstrap::create_first_account;

facade! {
    /// Accounts and their organisation.
    accounts: AccountsApi;
}
