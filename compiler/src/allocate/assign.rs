//! Finds places for values: vectors first, and then the others in the order in which they start.

use heddle_isa::Register;

use super::Budget;
use super::pins::{Pin, Place};
use super::survey::{Survey, Wishes};
use crate::ir::{Ranges, Track, Value};

/// What one more register is worth, in instructions: any, and the first past the preferred number.
const GROWTH: [f64; 2] = [1.5, 1e12];
/// How many times the values with a bank conflict or a copy may look for a better place.
const POLISHES: usize = 2;

struct Assigner<'a> {
    survey: &'a Survey,
    ranges: &'a Ranges,
    budget: Budget,
    tracks: Vec<Track>,
    places: Vec<Option<u8>>,
    /// One past the highest place in use.
    used: usize,
    evicted: Vec<Value>,
}

/// Each value's place, or else the values that must be spilled.
pub fn assign(
    survey: &Survey,
    ranges: &Ranges,
    vectors: &[Vec<Value>],
    pins: &[Pin],
    budget: Budget,
) -> Result<Vec<Option<u8>>, Vec<Value>> {
    let mut alone: Vec<bool> = survey.wishes.iter().map(Option::is_some).collect();
    vectors.iter().flatten().for_each(|value| alone[value.index()] = false);
    pins.iter().for_each(|pin| alone[pin.value.index()] = false);
    let scalars: Vec<Value> = (0..).map(Value).zip(alone).filter(|s| s.1).map(|s| s.0).collect();
    let mut groups: Vec<&[Value]> =
        vectors.iter().map(Vec::as_slice).chain(scalars.chunks(1)).collect();
    groups.sort_by_key(|group| (std::cmp::Reverse(group.len()), ranges.of(group[0])[0].start));

    let mut assigner = Assigner {
        survey,
        ranges,
        budget,
        tracks: vec![Track::default(); budget.most as usize],
        places: vec![None; survey.wishes.len()],
        used: 0,
        evicted: Vec::new(),
    };
    pins.iter().for_each(|pin| assigner.pin(pin));
    groups.iter().for_each(|group| assigner.place(group));
    if !assigner.evicted.is_empty() {
        return Err(assigner.evicted);
    }
    for _ in 0..POLISHES {
        groups.iter().for_each(|group| assigner.polish(group));
    }
    Ok(assigner.places)
}

impl Assigner<'_> {
    fn wishes(&self, value: Value) -> &Wishes {
        self.survey.wishes[value.index()].as_ref().expect("only surveyed values are placed")
    }

    /// The aligned places at which a group can start.
    fn starts(&self, group: &[Value]) -> impl Iterator<Item = usize> + use<> {
        let first = (self.budget.reserved as usize).next_multiple_of(group.len());
        (first..=self.tracks.len() - group.len()).step_by(group.len())
    }

    /// For each place of one value, the instructions lost to bank conflicts and copies.
    fn costs(&self, value: Value) -> Vec<f64> {
        let wishes = self.wishes(value);
        let mut conflicts = [0.0; Register::BANKS];
        for (rival, frequency) in &wishes.rivals {
            if let Some(place) = self.places[rival.index()] {
                conflicts[Register(place).bank()] += frequency;
            }
        }
        let copies: f64 = wishes.partners.values().sum();
        let places = 0..self.tracks.len() as u8;
        let mut costs: Vec<f64> =
            places.map(|at| copies + conflicts[Register(at).bank()]).collect();
        for (partner, frequency) in &wishes.partners {
            if let Some(place) = self.places[partner.index()] {
                costs[usize::from(place)] -= frequency;
            }
        }
        costs
    }

    /// Every start with its cost, the cheapest first.
    fn ranked(&self, group: &[Value]) -> Vec<(f64, usize)> {
        let costs: Vec<Vec<f64>> = group.iter().map(|&value| self.costs(value)).collect();
        let cost = |start: usize| {
            let end = start + group.len();
            let passes_preferred = (self.used..end).contains(&(self.budget.preferred as usize));
            let rate = GROWTH[usize::from(passes_preferred)];
            let lanes = costs.iter().zip(start..).map(|(costs, place)| costs[place]);
            lanes.sum::<f64>() + rate * end.saturating_sub(self.used) as f64
        };
        let mut ranked: Vec<(f64, usize)> = self.starts(group).map(|at| (cost(at), at)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked
    }

    fn obstacles<'a>(
        &'a self,
        group: &'a [Value],
        start: usize,
    ) -> impl Iterator<Item = Value> + 'a {
        let lanes = group.iter().zip(&self.tracks[start..]);
        lanes.flat_map(|(&value, track)| track.obstacles(self.ranges.of(value)))
    }

    fn is_free(&self, group: &[Value], start: usize) -> bool {
        self.obstacles(group, start).next().is_none()
    }

    fn occupy(&mut self, group: &[Value], start: usize) {
        for (&value, place) in group.iter().zip(start..) {
            self.tracks[place].insert(value, self.ranges.of(value));
            self.places[value.index()] = Some(place as u8);
        }
        self.used = self.used.max(start + group.len());
    }

    fn pin(&mut self, pin: &Pin) {
        let segments = self.ranges.of(pin.value);
        match pin.place {
            _ if self.survey.wishes[pin.value.index()].is_none() => {}
            Place::At(place) => self.occupy(&[pin.value], place),
            Place::Below(count) => {
                let tracks = self.tracks.iter_mut().take(count as usize);
                let free = tracks.filter(|track| track.admits(segments));
                free.for_each(|track| track.insert(pin.value, segments));
            }
        }
    }

    fn vacate(&mut self, value: Value) -> Option<usize> {
        let place = usize::from(self.places[value.index()].take()?);
        self.tracks[place].remove(self.ranges.of(value));
        Some(place)
    }

    fn place(&mut self, group: &[Value]) {
        if let Some((_, start)) = self.ranked(group).into_iter().find(|s| self.is_free(group, s.1))
        {
            return self.occupy(group, start);
        }

        // Evict the lightest obstacles, if they are lighter than the group's lightest value.
        let weight = |value: Value| self.wishes(value).weight;
        let mut bar = group.iter().map(|&value| weight(value)).fold(f64::INFINITY, f64::min);
        let mut best = None;
        for start in self.starts(group) {
            let lighter = |most: f64, value| Some(most.max(weight(value))).filter(|&w| w < bar);
            if let Some(heaviest) = self.obstacles(group, start).try_fold(0.0, lighter) {
                (bar, best) = (heaviest, Some(start));
            }
        }
        let Some(start) = best else {
            let spilled: Vec<Value> =
                group.iter().copied().filter(|&v| weight(v).is_finite()).collect();
            assert!(!spilled.is_empty(), "the operands of one instruction always fit");
            return self.evicted.extend(spilled);
        };
        for obstacle in self.obstacles(group, start).collect::<Vec<_>>() {
            if self.vacate(obstacle).is_some() {
                self.evicted.push(obstacle);
            }
        }
        self.occupy(group, start);
    }

    /// Moves a group to the best free place, now that its rivals and partners all have theirs.
    fn polish(&mut self, group: &[Value]) {
        let is_content = |&value: &Value| {
            self.places[value.index()].is_some_and(|at| self.costs(value)[usize::from(at)] <= 0.0)
        };
        if !group.iter().all(is_content) {
            group.iter().for_each(|&value| _ = self.vacate(value));
            self.place(group);
        }
    }
}
