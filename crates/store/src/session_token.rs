//! A session's token: the session and its secret key, sealed, so that any node can read it back.

use lakebinder_model::{BrowserSession, Result, Session, VendedPlace, VendedSession};

use crate::MasterKey;
use crate::codec::{decode, encode, stored_structs};

const OWNER: &[u8] = b"session token";
const VENDED_OWNER: &[u8] = b"vended token";
const BROWSER_OWNER: &[u8] = b"browser session of ";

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
    BrowserSession { principal, role, expires_at, form_token }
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

    /// It opens only with the same `binding`.
    pub fn seal_browser_session(&self, session: &BrowserSession, binding: &str) -> Result<Vec<u8>> {
        self.seal(&[BROWSER_OWNER, binding.as_bytes()].concat(), encode(session))
    }

    pub fn open_browser_session(&self, cookie: &[u8], binding: &str) -> Option<BrowserSession> {
        decode(&self.unseal(&[BROWSER_OWNER, binding.as_bytes()].concat(), cookie).ok()?).ok()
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
