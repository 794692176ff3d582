//! Replays prepared requests, so that no client library's cost is in the figures.

mod delay;
mod replay;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use axum::http::header::CONTENT_TYPE;
use axum::serve::ListenerExt;
use bytes::Bytes;
use clap::Parser;

// The same as the server's, for a fair bare handler.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    Replay(replay::Options),
    /// Answer every request with the bytes of one file
    Bare {
        address: SocketAddr,
        reply: PathBuf,
    },
    /// Pass each request on to a store, after a delay
    Delay {
        address: SocketAddr,
        store: SocketAddr,
        milliseconds: u64,
    },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Replay(options) => replay::run(options),
        Command::Delay { address, store, milliseconds } => {
            delay::run(address, store, Duration::from_millis(milliseconds))
        }
        Command::Bare { address, reply } => {
            tokio::runtime::Runtime::new()?.block_on(bare(address, std::fs::read(reply)?))
        }
    }
}

async fn bare(address: SocketAddr, reply: Vec<u8>) -> Result<()> {
    let reply = Bytes::from_static(reply.leak());
    let handler = move |_request: Bytes| async move {
        ([(CONTENT_TYPE, "application/x-amz-json-1.1")], reply)
    };
    let listener = tokio::net::TcpListener::bind(address)
        .await?
        .tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, axum::Router::new().fallback(handler)).await?)
}
