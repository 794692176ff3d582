//! IAM policies, and their verdicts. The lines after the first are a resource and a condition key's values.
#![no_main]

use lakebinder_policy::iam::{Policy, Request, Resource, Trustee};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut lines = input.lines();
    let (text, arn) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    let values = Vec::from_iter(lines.map(String::from));
    for policy in [Policy::parse(text), Policy::parse_trust(text)].into_iter().flatten() {
        for resource in [Resource::One(arn), Resource::AllUnder(arn)] {
            let request = Request {
                actions: &["glue:GetTable", "sts:AssumeRole"],
                resource,
                context: &|_| values.clone(),
            };
            policy.verdict(request);
            policy.verdict_on(&[Trustee::Anyone], request);
        }
    }
});
