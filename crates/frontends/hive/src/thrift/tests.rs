use std::time::Duration;

use super::*;

fn call(arguments: &[u8]) -> Vec<u8> {
    [&VERSION[..], &[CALL, 0, 0, 0, 1, b'm', 0, 0, 0, 7], arguments].concat()
}

/// Each message's first argument, or the refusal.
fn read_all(bytes: &[u8]) -> Result<Vec<Vec<String>>, String> {
    let (budget, mut found) = (Budget::default(), Vec::new());
    let mut incoming = Incoming::new(bytes, &budget, Duration::from_secs(60));
    while incoming.has_next() {
        let texts = incoming.read(&mut Message::default()).and_then(|it| it.or_default(1));
        found.push(texts.map_err(|error| error.to_string())?);
    }
    Ok(found)
}

#[test]
fn framed_and_plain_messages_follow_each_other() {
    let texts = vec!["é".repeat(200_000), String::new()];
    let plain = call(&record![9 => record![1 => 0.5], 1 => texts].0);
    let framed = [&(plain.len() as u32).to_be_bytes()[..], &plain].concat();
    assert_eq!(read_all(&[&plain[..], &framed, &plain].concat()), Ok(vec![texts; 3]));
}

#[test]
fn a_limit_is_met_before_the_bytes_have_come() {
    for (bytes, cause) in [
        (call(&[STRING, 0, 1, 0x7f, 0, 0, 0]), "at most 64 MiB"),
        (call(&[STRING, 0, 1, 0xff, 0, 0, 0]), "negative"),
        (call(&[LIST, 0, 1, STRUCT, 0x7f, 0, 0, 0]), "at most 2000000 items"),
        (call(&[STRUCT, 0, 1].repeat(40)), "at most 32 deep"),
        (call(&[BOOL, 0, 1, 1].repeat(300)), "at most 256 fields"),
        (call(&[LIST, 0, 1, STOP, 0, 0, 0, 1]), "not a type"),
        (call(&record![1 => 5].0), "wrong type"),
        ([&[0, 0, 0, 99], &call(&[STOP])[..]].concat(), "another length"),
        (b"GET / HTTP/1.1\r\n".to_vec(), "no call"),
    ] {
        assert!(read_all(&bytes).is_err_and(|it| it.contains(cause)), "{cause}");
    }
}

#[test]
fn a_message_that_is_cut_or_changed_is_read_or_refused() {
    let whole = call(&record![2 => vec![record![1 => true]], 1 => vec!["a", "bc"]].0);
    assert!((1..whole.len()).all(|length| read_all(&whole[..length]).is_err()));
    let mut random = fastrand::Rng::with_seed(1);
    let changed = |_: &u32| {
        let mut bytes = whole.clone();
        bytes[random.usize(..whole.len())] = random.u8(..17);
        read_all(&bytes).is_ok()
    };
    assert!((1..5000).contains(&(0..5000).filter(changed).count()));
}
