//! A session's token: the session and its secret key, sealed, so that any node can read it back.

use lakebinder_model::{Result, Session};

use crate::MasterKey;
use crate::codec::{decode, encode, stored_structs};

const OWNER: &[u8] = b"session token";

struct Token {
    session: Session,
    secret: String,
}

stored_structs! { Token { session, secret } }

impl MasterKey {
    pub fn seal_session(&self, session: Session, secret: String) -> Result<Vec<u8>> {
        self.seal(OWNER, encode(&Token { session, secret }))
    }

    /// The session and its secret key, if [`Self::seal_session`] made `token`.
    pub fn open_session(&self, token: &[u8]) -> Option<(Session, String)> {
        let Token { session, secret } = decode(&self.unseal(OWNER, token).ok()?).ok()?;
        Some((session, secret))
    }
}
