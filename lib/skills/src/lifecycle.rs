//! Probation, maturity and archiving, by loads per opportunity. Time alone ages no skill.

use crate::skill::Stage;

pub struct Standing<'a> {
    pub name: &'a str,
    pub stage: Stage,
    pub loads: usize,
    pub opportunities: usize,
}

/// The skills that change their stage, each with the reason. A mature skill loses its place only to
/// another mature one, since those on probation have half as many places of their own.
pub fn moves<'a>(
    mut skills: Vec<Standing<'a>>,
    probation: usize,
    capacity: usize,
) -> Vec<(&'a str, Stage, String)> {
    // Among equals, the one that has had the fewest chances stays.
    skills.sort_by(|a, b| b.rate().total_cmp(&a.rate()).then(a.opportunities.cmp(&b.opportunities)));
    let (mut for_mature, mut for_new) = (capacity, capacity.div_ceil(2));
    let mut moves = Vec::new();
    for Standing { name, stage, loads, opportunities } in skills {
        let is_tried = stage == Stage::Mature || opportunities >= probation;
        let (places, earned) =
            if is_tried { (&mut for_mature, Stage::Mature) } else { (&mut for_new, Stage::Probation) };
        let record = format!("loaded in {loads} of {opportunities} opportunities");
        let (next, reason) = if is_tried && loads == 0 {
            (Stage::Archived, record)
        } else if *places == 0 {
            (Stage::Archived, format!("the library is full; {record}"))
        } else {
            *places -= 1;
            (earned, record)
        };
        moves.extend((next != stage).then_some((name, next, reason)));
    }
    moves
}

impl Standing<'_> {
    fn rate(&self) -> f64 {
        self.loads as f64 / self.opportunities.max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::Stage::*;
    use super::*;

    #[test]
    fn use_decides_and_newcomers_evict_only_each_other() {
        let skills = [
            ("popular", Mature, 50, 100),
            ("rare", Mature, 1, 100),
            ("proven", Probation, 2, 10),
            ("unused", Probation, 0, 10),
            ("waiting", Probation, 0, 9),
            ("newest", Probation, 0, 0),
        ];
        let skills =
            skills.map(|(name, stage, loads, opportunities)| Standing { name, stage, loads, opportunities });
        let moved: Vec<_> =
            moves(skills.into(), 10, 2).into_iter().map(|(name, stage, _)| (name, stage)).collect();
        assert_eq!(
            moved,
            [("proven", Mature), ("rare", Archived), ("waiting", Archived), ("unused", Archived)]
        );
    }
}
