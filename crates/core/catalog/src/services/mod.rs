//! The objects of each service, and the operations on them. These may call each other, and all that lies below.

mod access_reports;
mod athena;
mod audit;
mod cloudformation;
mod crawlers;
mod glue;
mod iam;
mod jobs;
mod lake_formation;
mod maintenance;
mod metastore;
mod organizations;
mod ram;
mod redshift;
mod registry;
mod s3;
mod views;

pub use access_reports::*;
pub use athena::*;
pub use audit::*;
pub use cloudformation::*;
pub use crawlers::*;
pub use glue::*;
pub use iam::*;
pub use jobs::*;
pub use lake_formation::*;
pub use maintenance::*;
pub use metastore::*;
pub use organizations::*;
pub use ram::*;
pub use redshift::*;
pub use registry::*;
pub use s3::*;
pub use views::*;
