//! Signing out of the console. A cookie can have been copied, so the store remembers that it has ended.

use lakebinder_model::{BrowserSession, Caller, ErrorKind, ObjectId, Result, SignOuts, Timestamp};
use lakebinder_store::{Key, Reader};

use super::Keyring;

/// The limit for one user or role. Beyond it, all of its oldest sessions end.
const MAX_SIGN_OUTS: usize = 256;

impl Keyring {
    pub fn sign_out(&self, session: &BrowserSession) -> Result<()> {
        self.catalog.store.write(|tx| {
            tx.lock_sign_outs()?;
            let (mut ended, now) = (sign_outs(tx, session)?, Timestamp::now());
            ended.sessions.insert(session.form_token.clone(), session.expires_at);
            if ended.sessions.len() > MAX_SIGN_OUTS {
                let oldest = ended.sessions.values().copied().min().unwrap_or_default();
                ended.all_until = ended.all_until.max(oldest);
            }
            ended.sessions.retain(|_, expires_at| *expires_at > now.max(ended.all_until));
            tx.put_record(&ended)
        })
    }

    /// False once the session was signed out, or the key that signed in is no longer valid.
    pub fn is_signed_in(&self, session: &BrowserSession) -> Result<bool> {
        let ended = self.catalog.store.look_up(|tx| sign_outs(tx, session))?;
        if session.expires_at <= ended.all_until || ended.sessions.contains_key(&session.form_token)
        {
            return Ok(false);
        }
        match self
            .catalog
            .iam()
            .check_signed_in(&Caller::of_server(session.principal.clone(), Default::default()))
        {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Unauthenticated | ErrorKind::SessionExpired
                ) =>
            {
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }
}

fn sign_outs(tx: &Reader<'_>, session: &BrowserSession) -> Result<SignOuts> {
    let identity = session.principal.holder().map_or(ObjectId::NONE, |it| it.identity.id);
    Ok(tx.record(&Key::sign_outs(identity))?.unwrap_or_else(|| SignOuts::none(identity)))
}
