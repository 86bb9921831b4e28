//! Text that XML and HTML can hold.

/// `text` with the characters spelt out that neither allows, even as a reference: the control
/// characters but for the line feed and the tab, and Unicode's noncharacters.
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
