//! Hive's structs, to and from the model. Its clients take absent lists and maps badly, so they are sent empty.

mod locks;
mod names;
mod objects;
mod statistics;
mod storage;

use lakebinder_model::Timestamp;

pub(crate) use locks::{encode_locks, lock_state, read_lock};
pub(crate) use names::{CATALOG, check_catalog, name_parts, partition_name};
pub(crate) use objects::*;
pub(crate) use statistics::{ThriftStatistics, read_column, statistics_of};
pub(crate) use storage::is_same_skew;

pub(crate) fn seconds(time: Timestamp) -> i32 {
    (time.0 / 1000).clamp(0, i32::MAX.into()) as i32
}

fn time_of(seconds: i32) -> Option<Timestamp> {
    (seconds != 0).then(|| Timestamp(i64::from(seconds) * 1000))
}

/// The name of a Thrift enum's value. They count from 1.
fn word_of(words: &[&str], number: Option<i32>) -> Option<String> {
    (1..).zip(words).find(|(own, _)| Some(*own) == number).map(|(_, word)| (*word).to_owned())
}

fn number_of(words: &[&str], word: Option<&str>) -> Option<i32> {
    (1..).zip(words).find(|(_, own)| Some(**own) == word).map(|(number, _)| number)
}
