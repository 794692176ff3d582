//! Locks.

use lakebinder_catalog::HeldLock;
use lakebinder_model::{EngineLock, Error, LockMode, LockPart, Name, Result, Timestamp, excerpt};

use crate::thrift::{Fields, Record, record};

/// Thrift counts them from 1.
const MODES: [LockMode; 4] =
    [LockMode::SharedRead, LockMode::SharedWrite, LockMode::Exclusive, LockMode::ExclusiveWrite];
const MAX_PARTITION_BYTES: usize = 4096;

pub(crate) fn read_lock(request: &Fields<'_>) -> Result<EngineLock> {
    if request.or_default::<i64>(2)? > 0 {
        return Err(Error::unsupported("A lock in a Hive transaction"));
    }
    let parts = request
        .or_default::<Vec<Fields<'_>>>(1)?
        .iter()
        .map(read_part)
        .collect::<Result<Vec<_>>>()?;
    if parts.is_empty() {
        return Err(Error::invalid("A lock needs a component."));
    }
    Ok(EngineLock {
        id: 0,
        account: Default::default(),
        principal_arn: String::new(),
        user: excerpt(request.or_default(3)?),
        host: excerpt(request.or_default(4)?),
        agent: request.get(5)?.map(excerpt),
        requested_at: Timestamp::default(),
        renewed_at: Timestamp::default(),
        parts,
    })
}

fn read_part(sent: &Fields<'_>) -> Result<LockPart> {
    let number: i32 = sent.or_default(1)?;
    let (_, mode) = (1..)
        .zip(MODES)
        .find(|(own, _)| *own == number)
        .ok_or_else(|| Error::invalid("The type of a lock is unknown."))?;
    let partition: Option<String> = sent.get(5)?;
    if partition.as_ref().is_some_and(|it| it.len() > MAX_PARTITION_BYTES) {
        return Err(Error::over_limit(format!(
            "The name of a locked partition has at most {MAX_PARTITION_BYTES} bytes."
        )));
    }
    Ok(LockPart {
        mode,
        database: sent.database(3)?.name,
        table: sent.get(4)?.map(Name::parse).transpose()?,
        partition,
    })
}

/// `ACQUIRED` or `WAITING`.
fn state(held: &HeldLock) -> i32 {
    if held.blocker.is_none() { 1 } else { 2 }
}

pub(crate) fn lock_state(held: &HeldLock) -> Record {
    record![1 => held.lock.id, 2 => state(held)]
}

/// Encodes each lock component that matches the names in the request.
pub(crate) fn encode_locks(all: &[HeldLock], request: &Fields<'_>) -> Result<Vec<Record>> {
    let wanted: [&str; 3] =
        [request.or_default(1)?, request.or_default(2)?, request.or_default(3)?];
    let mut shown = Vec::new();
    for held @ HeldLock { lock, blocker } in all {
        for (number, part) in (1_i64..).zip(&lock.parts) {
            let names = [
                Some(part.database.as_str()),
                part.table.as_ref().map(Name::as_str),
                part.partition.as_deref(),
            ];
            if wanted.iter().zip(names).all(|(wanted, own)| {
                wanted.is_empty() || own.is_some_and(|it| it.eq_ignore_ascii_case(wanted))
            }) {
                shown.push(record![
                    1 => lock.id,
                    2 => names[0],
                    3 => names[1],
                    4 => names[2],
                    5 => state(held),
                    6 => (1..).zip(MODES).find(|(_, mode)| *mode == part.mode).map(|(number, _)| number),
                    8 => lock.renewed_at.0,
                    9 => blocker.is_none().then_some(lock.requested_at.0),
                    10 => lock.user,
                    11 => lock.host,
                    13 => lock.agent,
                    14 => *blocker,
                    16 => number,
                ]);
            }
        }
    }
    Ok(shown)
}
