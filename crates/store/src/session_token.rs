//! A session's token: the session and its secret key, sealed, so that any node can read it back.

use lakebinder_model::{Result, Session, VendedPlace, VendedSession};

use crate::MasterKey;
use crate::codec::{decode, encode, stored_structs};

const OWNER: &[u8] = b"session token";
const VENDED_OWNER: &[u8] = b"vended token";

struct Token {
    session: Session,
    secret: String,
}

struct VendedToken {
    session: VendedSession,
    secret: String,
}

stored_structs! {
    Token { session, secret }
    VendedToken { session, secret }
    VendedSession { access_key_id, principal, expires_at, places }
    VendedPlace { location, excluded, may_list, may_read, may_write, may_delete }
}

impl MasterKey {
    pub fn seal_session(&self, session: Session, secret: String) -> Result<Vec<u8>> {
        self.seal(OWNER, encode(&Token { session, secret }))
    }

    /// The session and its secret key, if [`Self::seal_session`] made `token`.
    pub fn open_session(&self, token: &[u8]) -> Option<(Session, String)> {
        let Token { session, secret } = decode(&self.unseal(OWNER, token).ok()?).ok()?;
        Some((session, secret))
    }

    pub fn seal_vended(&self, session: VendedSession, secret: String) -> Result<Vec<u8>> {
        self.seal(VENDED_OWNER, encode(&VendedToken { session, secret }))
    }

    pub fn open_vended(&self, token: &[u8]) -> Option<(VendedSession, String)> {
        let VendedToken { session, secret } =
            decode(&self.unseal(VENDED_OWNER, token).ok()?).ok()?;
        Some((session, secret))
    }
}
