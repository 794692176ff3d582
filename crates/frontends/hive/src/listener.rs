//! Accepts connections. Each has a thread, since every call blocks and clients keep few.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use crate::thrift::Budget;
use crate::{Metastore, connection};

/// Stops when dropped, once the calls in progress are answered.
pub struct Listener {
    address: SocketAddr,
    is_stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    pub fn start(socket: TcpListener, metastore: Metastore) -> io::Result<Self> {
        connection::ensure_default_database(&metastore);
        let (address, is_stopping) = (socket.local_addr()?, Arc::new(AtomicBool::new(false)));
        let stop = Arc::clone(&is_stopping);
        let thread =
            Builder::new().name("hive".into()).spawn(move || accept(&socket, &metastore, &stop))?;
        Ok(Self { address, is_stopping, thread: Some(thread) })
    }

    /// The address that a client on this machine uses.
    pub fn address(&self) -> SocketAddr {
        match self.address {
            SocketAddr::V4(it) if it.ip().is_unspecified() => {
                (Ipv4Addr::LOCALHOST, it.port()).into()
            }
            SocketAddr::V6(it) if it.ip().is_unspecified() => {
                (Ipv6Addr::LOCALHOST, it.port()).into()
            }
            other => other,
        }
    }
}

fn accept(socket: &TcpListener, metastore: &Metastore, is_stopping: &AtomicBool) {
    let (open, budget) = (Mutex::new(HashMap::<u64, Arc<TcpStream>>::new()), &Budget::default());
    let open = &|| open.lock().unwrap_or_else(PoisonError::into_inner);
    std::thread::scope(|threads| {
        for number in 0.. {
            let (stream, peer) = match socket.accept() {
                _ if is_stopping.load(Ordering::Relaxed) => break,
                Ok((_, peer)) if open().len() >= metastore.settings.max_connections => {
                    tracing::warn!(%peer, "a connection was closed: --hms-max-connections are open");
                    continue;
                }
                Ok((stream, peer)) => (Arc::new(stream), peer),
                Err(error) => {
                    tracing::warn!(cause = %error, "a connection could not be accepted");
                    std::thread::sleep(Duration::from_millis(100));
                    continue;
                }
            };
            open().insert(number, Arc::clone(&stream));
            let serve_connection = move || {
                // An error here is a client that went away.
                let _ = connection::serve_connection(metastore, budget, &stream, peer);
                open().remove(&number);
            };
            if let Err(error) =
                Builder::new().name("hive client".into()).spawn_scoped(threads, serve_connection)
            {
                tracing::warn!(cause = %error, "a connection could not be given a thread");
                open().remove(&number);
            }
        }
        open().values().for_each(|stream| drop(stream.shutdown(Shutdown::Read)));
    });
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        // Connecting is the only way to wake the thread that is blocked in `accept`.
        if TcpStream::connect_timeout(&self.address(), Duration::from_secs(5)).is_ok() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}
