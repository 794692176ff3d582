use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

/// Send each request of a workload, compare each reply with the expected one, and print the timings
#[derive(clap::Args)]
pub struct Options {
    address: SocketAddr,
    /// Requests and expected replies in turn, each after its length in four big-endian bytes
    workload: PathBuf,
    /// Replies have an HTTP head, which is not compared
    #[arg(long)]
    http: bool,
    #[arg(long, default_value_t = 1)]
    connections: usize,
    /// Go round the workload for this long, instead of once
    #[arg(long)]
    seconds: Option<f64>,
}

struct Run {
    options: Options,
    calls: Vec<(&'static [u8], &'static [u8])>,
    next: AtomicUsize,
    started: Instant,
}

pub fn run(options: Options) -> Result<()> {
    ensure!(options.address.ip().is_loopback(), "the load generator is for loopback only");
    let mut rest: &'static [u8] = std::fs::read(&options.workload)?.leak();
    let mut part = || {
        let (length, after) = rest.split_first_chunk()?;
        let (part, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        rest = after;
        Some(part)
    };
    let calls: Vec<_> = std::iter::from_fn(|| part().zip(part())).collect();
    ensure!(!calls.is_empty(), "the workload is empty");
    let run: &'static Run = Box::leak(Box::new(Run {
        options,
        calls,
        next: AtomicUsize::new(0),
        started: Instant::now(),
    }));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcomes = runtime.block_on(async {
        (0..run.options.connections)
            .map(|_| run.run_connection())
            .collect::<JoinSet<_>>()
            .join_all()
            .await
    });
    let seconds = run.started.elapsed().as_secs_f64();
    let mut times = outcomes.into_iter().collect::<Result<Vec<_>>>()?.concat();
    times.sort();
    let millis = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1000.0;
    let rate = times.len() as f64 / seconds;
    println!(
        "{}",
        serde_json::json!({ "calls": times.len(), "rate": rate, "median": millis(50), "p99": millis(99) })
    );
    Ok(())
}

impl Run {
    fn next_call(&self) -> Option<&(&[u8], &[u8])> {
        let number = self.next.fetch_add(1, Ordering::Relaxed);
        match self.options.seconds {
            Some(seconds) if self.started.elapsed().as_secs_f64() < seconds => {
                self.calls.get(number % self.calls.len())
            }
            Some(_) => None,
            None => self.calls.get(number),
        }
    }

    /// A time runs from the first byte sent to the last byte received.
    async fn run_connection(&self) -> Result<Vec<Duration>> {
        let (mut times, mut reply, mut open) = (Vec::new(), Vec::new(), None);
        while let Some((request, expected)) = self.next_call() {
            let mut stream = match open.take() {
                Some(stream) => stream,
                None => connect(self.options.address).await?,
            };
            reply.clear();
            reply.reserve(expected.len() + 4096);
            let sent = Instant::now();
            stream.write_all(request).await?;
            let mut head = (!self.options.http).then_some(0);
            while head.is_none_or(|head| reply.len() < head + expected.len()) {
                ensure!(stream.read_buf(&mut reply).await? > 0, "the server closed the connection");
                head = head.or_else(|| {
                    reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").map(|end| end + 4)
                });
                ensure!(
                    starts_alike(&reply[head.unwrap_or(reply.len())..], expected),
                    "unexpected reply: {}",
                    String::from_utf8_lossy(&reply[..reply.len().min(600)])
                );
            }
            times.push(sent.elapsed());
            let (head, body) = reply.split_at(head.unwrap_or(0));
            // In a checked HTTP reply, a zero stands for a byte that changes with each call.
            let fits =
                |(own, checked): (&u8, &u8)| own == checked || *checked == 0 && self.options.http;
            let is_alike =
                || body.len() == expected.len() && body.iter().zip(expected.iter()).all(fits);
            ensure!(body == *expected || is_alike(), "a reply differs from the checked one");
            open = (!head.ends_with(b"Connection: close\r\n\r\n")).then_some(stream);
        }
        Ok(times)
    }
}

async fn connect(address: SocketAddr) -> Result<TcpStream> {
    let stream =
        TcpStream::connect(address).await.with_context(|| format!("connecting to {address}"))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Looks only at the beginning: enough to stop at an error instead of waiting for more bytes.
fn starts_alike(received: &[u8], expected: &[u8]) -> bool {
    received.iter().zip(expected).take(16).all(|(a, b)| a == b)
}
