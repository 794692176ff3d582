//! A run's two log streams: what its script prints, and what Spark and the runner say.

use lakebinder_model::jobs::{JobRun, LogChunk, LogEvent, LogGroup, LogStream};
use lakebinder_model::{Result, Timestamp};
use lakebinder_store::{Key, Writer};

/// Beyond this, a stream's oldest events make room.
const MAX_STREAM_BYTES: usize = 16 << 20;
const MAX_CHUNK_EVENTS: usize = 500;

fn groups(run: &JobRun) -> [String; 2] {
    ["output", "error"].map(|it| format!("{}/{it}", run.log_group()))
}

fn size(chunk: &LogChunk) -> usize {
    chunk.events.iter().map(LogEvent::size).sum()
}

pub(super) fn create_streams(tx: &Writer<'_>, run: &mut JobRun) -> Result<()> {
    let (account, created_at) = (run.key.account, Timestamp::now());
    for group in groups(run) {
        if tx.record(&Key::log_group(account, &group))?.is_none() {
            tx.put_record(&LogGroup { account, name: group.clone(), created_at })?;
        }
        let (id, name) = (tx.new_object_id()?, run.key.id.clone());
        tx.put_record(&LogStream {
            id,
            account,
            group,
            name,
            created_at,
            first: 0,
            end: 0,
            bytes: 0,
            times: None,
        })?;
    }
    run.has_logs = true;
    Ok(())
}

pub(super) fn append(tx: &Writer<'_>, run: &JobRun, lines: [&[String]; 2]) -> Result<()> {
    for (group, lines) in groups(run).iter().zip(lines).filter(|it| !it.1.is_empty()) {
        let Some(mut stream) = tx.record(&Key::log_stream(run.key.account, group, &run.key.id))?
        else {
            continue;
        };
        // The clocks of nodes can differ.
        let time = Timestamp::now().max(stream.times.unwrap_or_default().1);
        stream.times = Some((stream.times.map_or(time, |it| it.0), time));
        for some in lines.chunks(MAX_CHUNK_EVENTS) {
            stream.end += some.len() as i64;
            let events = some.iter().map(|it| LogEvent { time, message: it.clone() }).collect();
            let chunk = LogChunk { stream: stream.id, end: stream.end, events };
            stream.bytes += size(&chunk);
            tx.put_record(&chunk)?;
        }
        while stream.bytes > MAX_STREAM_BYTES
            && let Some(oldest) =
                tx.records(&Key::chunks_of(stream.id), "", 1, |_| true)?.items.pop()
        {
            (stream.first, stream.bytes) = (oldest.end, stream.bytes - size(&oldest));
            tx.delete_record(&oldest)?;
        }
        tx.put_record(&stream)?;
    }
    Ok(())
}

pub(super) fn delete_streams(tx: &Writer<'_>, run: &mut JobRun) -> Result<()> {
    for group in groups(run) {
        if let Some(stream) = tx.record(&Key::log_stream(run.key.account, &group, &run.key.id))? {
            tx.delete_records(&Key::chunks_of(stream.id))?;
            tx.delete_record(&stream)?;
        }
    }
    run.has_logs = false;
    Ok(())
}
