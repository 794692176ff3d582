//! A proxy that holds back each HTTP request, as the distance to an object store does.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

static REQUESTS: AtomicU64 = AtomicU64::new(0);

/// For each line of its input, it prints how many requests there were since the last. It ends with its input.
pub fn run(address: SocketAddr, store: SocketAddr, delay: Duration) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(TcpListener::bind(address))?;
    runtime.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, store, delay));
        }
    });
    for line in std::io::stdin().lines() {
        line?;
        println!("{}", REQUESTS.swap(0, Ordering::Relaxed));
    }
    Ok(())
}

async fn relay(mut client: TcpStream, store: SocketAddr, delay: Duration) -> Result<()> {
    let mut store = TcpStream::connect(store).await?;
    client.set_nodelay(true).and(store.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (from_store, mut to_store)) =
        (client.split(), store.split());
    let requests = async {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = from_client.read(&mut buffer).await? {
            let starts = ["GET /", "HEAD /", "PUT /", "POST /", "DELETE /"];
            if starts.iter().any(|start| buffer[..length].starts_with(start.as_bytes())) {
                REQUESTS.fetch_add(1, Ordering::Relaxed);
                tokio::time::sleep(delay).await;
            }
            to_store.write_all(&buffer[..length]).await?;
        }
        to_store.shutdown().await
    };
    let mut from_store = tokio::io::BufReader::with_capacity(1 << 18, from_store);
    let replies = async {
        tokio::io::copy_buf(&mut from_store, &mut to_client).await?;
        to_client.shutdown().await
    };
    Ok(tokio::try_join!(requests, replies).map(drop)?)
}
