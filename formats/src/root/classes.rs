//! Reads the descriptions of C++ classes that a file carries, which ROOT calls streamer infos. A branch
//! alone does not tell the type of a member that is a container, nor how a float is packed.

use std::collections::HashMap;

use super::cursor::{Cursor, Object};
use super::error::RootError;
use super::records::Records;

/// The members of each class, by its name and version.
#[derive(Default)]
pub struct Classes(HashMap<(String, u32), Vec<Member>>);

pub struct Member {
    name: String,
    /// The comment behind its declaration.
    pub title: String,
    pub type_name: String,
    pub is_array: bool,
}

impl Classes {
    pub fn read(records: &Records) -> Result<Self, RootError> {
        let (key, bytes) = records.class_descriptions()?;
        let mut classes = Self::default();
        for mut info in Cursor::behind_key(&bytes, key.len).list()? {
            if info.class == b"TStreamerInfo" {
                let (_, mut info) = info.contents.part()?;
                let ((name, _), _checksum, version) = (info.named()?, info.u32()?, info.u32()?);
                let members =
                    info.pointer()?.map_or(Ok(Vec::new()), |mut array| array.contents.objects())?;
                classes.0.insert(
                    (name, version),
                    members.into_iter().flatten().map(Member::read).collect::<Result<_, _>>()?,
                );
            }
        }
        Ok(classes)
    }

    /// The member of a class that a branch holds. The branch's name ends in that of the member.
    pub fn member(&self, class: &str, version: u32, branch: &str) -> Option<&Member> {
        let name = branch.split('[').next()?.rsplit('.').next()?;
        self.0.get(&(class.to_owned(), version))?.iter().find(|member| member.name == name)
    }
}

impl Member {
    fn read(Object { class, mut contents, .. }: Object<'_>) -> Result<Self, RootError> {
        if class == b"TStreamerSTLstring" {
            contents = contents.part()?.1;
        }
        let (version, mut element) = contents.part()?.1.part()?;
        let ((name, title), _code_and_size) = (element.named()?, element.u64()?);
        let (len, _axes) = (element.u32()?, element.u32()?);
        let axes = if version == 1 { element.size()? } else { 5 };
        element.skip(4 * axes)?;
        Ok(Self { name, title, type_name: element.string()?, is_array: len > 0 })
    }
}
