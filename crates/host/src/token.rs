//! Random strings, for bearer tokens and unique names.

/// Returns 48 hexadecimal digits from the system's secure random source.
pub fn random_token() -> anyhow::Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes)?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}
