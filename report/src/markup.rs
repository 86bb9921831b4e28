//! Makes text safe for XML and HTML to hold.

/// Escapes the characters that XML and HTML forbid even as references: Unicode's noncharacters, and
/// all control characters except the line feed and the tab.
pub fn legal(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let is_noncharacter = u32::from(character) & 0xfffe == 0xfffe
            || ('\u{fdd0}'..='\u{fdef}').contains(&character);
        if is_noncharacter || character.is_control() && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
