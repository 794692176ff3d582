//! Accepts connections. Each has a thread, since every call blocks and clients keep few.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

pub struct ListenerSettings {
    /// Of its threads.
    pub name: &'static str,
    pub max_connections: usize,
    /// The flag that sets `max_connections`, for the log.
    pub limit_flag: &'static str,
    pub stack_bytes: Option<usize>,
}

/// Stops when dropped, once the calls in progress are answered.
pub struct Listener {
    address: SocketAddr,
    is_stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    /// An error from `serve` is a client that went away.
    pub fn start(
        socket: TcpListener,
        settings: ListenerSettings,
        serve: impl Fn(&Arc<TcpStream>, SocketAddr) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let (address, is_stopping) = (socket.local_addr()?, Arc::new(AtomicBool::new(false)));
        let stop = Arc::clone(&is_stopping);
        let thread = Builder::new()
            .name(settings.name.into())
            .spawn(move || accept(&socket, &settings, &serve, &stop))?;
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

fn accept(
    socket: &TcpListener,
    settings: &ListenerSettings,
    serve: &(impl Fn(&Arc<TcpStream>, SocketAddr) -> io::Result<()> + Sync),
    is_stopping: &AtomicBool,
) {
    let open = Mutex::new(HashMap::<u64, Arc<TcpStream>>::new());
    let open = &|| open.lock().unwrap_or_else(PoisonError::into_inner);
    std::thread::scope(|threads| {
        for number in 0.. {
            let (stream, peer) = match socket.accept() {
                _ if is_stopping.load(Ordering::Relaxed) => break,
                Ok((_, peer)) if open().len() >= settings.max_connections => {
                    tracing::warn!(%peer, "a connection was closed: {} are open", settings.limit_flag);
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
                let _ = serve(&stream, peer);
                open().remove(&number);
            };
            let builder =
                settings.stack_bytes.into_iter().fold(Builder::new(), Builder::stack_size);
            if let Err(error) = builder
                .name(format!("{} client", settings.name))
                .spawn_scoped(threads, serve_connection)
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
