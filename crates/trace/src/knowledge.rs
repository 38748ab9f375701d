//! What a probe's caches could have known at each moment, beside what was true.
//!
//! A cache can know its last complete list, and the watch events that have been sent to it since.
//! That is an upper limit: the probe may not have read them yet, or may have dropped them.

use std::collections::{BTreeSet, HashMap};

use crate::{
    Event, EventId, Request, Verb, What,
    fields::differences,
    history::{Store, store_of},
    request_at,
    selectors::is_selected,
    text::{clip, singular},
    versions::{Name, Version, Versions, name_of, shown_by},
};

const OBJECTS_SHOWN: usize = 6;
const FIELDS_SHOWN: usize = 4;

/// One replica's view of one resource, through one selector.
struct Cache<'a> {
    store: Store,
    request: &'a Request,
    /// The version of its last complete list, or 0 if it began with a stream.
    listed: Option<u64>,
    is_whole: bool,
    /// The last event for each object since then.
    sent: HashMap<Name<'a>, u64>,
    /// The objects about which it may be wrong.
    doubtful: BTreeSet<Name<'a>>,
}

pub struct Knowledge<'a> {
    events: &'a [Event],
    pub versions: Versions<'a>,
    /// Without the lab's own watch, a trace does not say what was true.
    is_witnessed: bool,
    caches: Vec<Cache<'a>>,
}

impl<'a> Knowledge<'a> {
    /// For the trial that begins at `first`. Others have objects of their own, at other times.
    pub fn of_trial(events: &'a [Event], first: EventId) -> Self {
        let ids =
            (first..events.len()).take_while(|id| !matches!(events[*id].what, What::Promise(_)));
        let mut versions = Versions::default();
        let is_witnessed = ids.clone().any(|id| matches!(events[id].what, What::Seen(_)));
        ids.filter_map(|id| shown_by(events, id)).for_each(|(store, it)| versions.add(store, it));
        Self { events, versions, is_witnessed, caches: Vec::new() }
    }

    /// Call it for each event in order.
    pub fn take_in(&mut self, id: EventId) -> Option<()> {
        let events = self.events;
        if let Some((store, version)) = shown_by(events, id) {
            for cache in self.caches.iter_mut().filter(|cache| cache.store == store) {
                cache.doubtful.insert(name_of(version.object));
            }
        }
        match &events[id].what {
            What::Started { who } => self.caches.retain(|cache| cache.request.who != *who),
            What::Request(_) => _ = self.cache(id),
            What::Reply(reply) if reply.succeeded() && !reply.lost && !reply.more => {
                let (request, at) =
                    (request_at(events, reply.request)?, self.cache(reply.request)?);
                let cache = &mut self.caches[at];
                match request.verb {
                    Verb::List => {
                        (cache.listed, cache.is_whole) = (reply.version.parse().ok(), true)
                    }
                    _ if request.starts_list() => cache.listed = Some(0),
                    _ => return None,
                }
                cache.sent.clear();
                cache.doubtful = self.versions.names(&cache.store).collect();
            }
            What::Delivered { watch, kind, version, .. } => {
                let at = self.cache(*watch)?;
                let (cache, number) = (&mut self.caches[at], version.parse().ok()?);
                cache.is_whole |= kind == "BOOKMARK" || !request_at(events, *watch)?.streams_list;
                let name = self
                    .versions
                    .changed_at(&cache.store, number)
                    .filter(|_| kind != "BOOKMARK")?;
                cache.sent.insert(name, number);
                cache.doubtful.insert(name);
            }
            _ => {}
        }
        Some(())
    }

    /// The cache that a list or a watch fills.
    fn cache(&mut self, id: EventId) -> Option<usize> {
        let request =
            request_at(self.events, id).filter(|it| matches!(it.verb, Verb::List | Verb::Watch))?;
        let store = store_of(&self.events[id].what)?;
        let view = |it: &'a Request| (&it.who, &it.namespace, &it.selector, &it.fields);
        let is_it =
            |cache: &Cache<'a>| cache.store == store && view(cache.request) == view(request);
        self.caches.iter().position(is_it).or_else(|| {
            let doubtful = self.versions.names(&store).collect();
            let sent = HashMap::new();
            self.caches.push(Cache {
                store,
                request,
                listed: None,
                is_whole: false,
                sent,
                doubtful,
            });
            Some(self.caches.len() - 1)
        })
    }

    /// Where the caches of `who`, or of any replica, were behind at the event `now`.
    pub fn lines(&mut self, who: Option<&str>, now: EventId) -> Vec<String> {
        let (mut lines, versions, mut has_any) = (Vec::new(), &self.versions, false);
        for cache in self.caches.iter_mut().filter(|it| who.is_none_or(|who| it.request.who == who))
        {
            has_any = true;
            let Store { cluster, resource, .. } = &cache.store;
            let place = if cluster.is_empty() { String::new() } else { format!(" in {cluster}") };
            if !cache.is_whole {
                lines.push(format!("  {resource}{place}: no list was complete"));
                continue;
            }
            let sides = |name: Name<'a>| {
                let told = cache.sent.get(&name).copied().or(cache.listed).unwrap_or(0);
                let known = versions.latest(&cache.store, name, |it| it.number <= told);
                // It may have been told of a version that the lab has yet to hear of.
                let truth =
                    versions.latest(&cache.store, name, |it| it.since < now || it.number <= told);
                [known, truth].map(|it| it.filter(|it| !it.gone))
            };
            let in_view =
                |it: Option<Version<'a>>| it.filter(|it| is_selected(cache.request, it.object));
            cache.doubtful.retain(|name| {
                let [known, truth] = sides(*name).map(|it| in_view(it).map(|it| it.number));
                known != truth
            });
            for name in cache.doubtful.iter().take(OBJECTS_SHOWN) {
                let [known, truth] = sides(*name);
                lines.push(format!("  {} {}{place}", singular(resource), name.1));
                lines.extend(compared(in_view(known), truth));
            }
            let more = cache.doubtful.len().saturating_sub(OBJECTS_SHOWN);
            lines.extend((more > 0).then(|| format!("  … and {more} more {resource}")));
        }
        let heading = match (has_any && self.is_witnessed, lines.is_empty()) {
            (false, _) => return Vec::new(),
            (_, true) => "Its caches had been sent all that was true.",
            _ => "Its caches were behind:",
        };
        let but = self.out_of_sight(now).filter(|_| lines.is_empty());
        [heading.to_owned()].into_iter().chain(lines).chain(but).collect()
    }

    /// Says so if the event `now` writes to an object that exists, and that no cache would hold.
    fn out_of_sight(&self, now: EventId) -> Option<String> {
        let (request, store) = (request_at(self.events, now)?, store_of(&self.events[now].what)?);
        let sent = request.body.as_ref().map_or("", |body| name_of(body).1);
        let name = if request.name.is_empty() { sent } else { &request.name };
        let key =
            self.versions.names(&store).find(|it| *it == (request.namespace.as_str(), name))?;
        let truth = self.versions.latest(&store, key, |it| it.since < now).filter(|it| !it.gone)?;
        let mut caches = self
            .caches
            .iter()
            .filter(|it| it.store == store && it.request.who == request.who)
            .peekable();
        let why = if caches.peek().is_some() {
            "exists, outside their selectors"
        } else {
            "is of a kind that none of them holds"
        };
        (!caches.any(|it| is_selected(it.request, truth.object)))
            .then(|| format!("But {name} {why}."))
    }
}

fn compared(known: Option<Version>, truth: Option<Version>) -> Vec<String> {
    let line = |what: &str, sides: [Option<String>; 2]| {
        let [known, truth] = sides.map(|it| clip(&it.unwrap_or("absent".into()), 40));
        format!("    {what}: could know {known}, true {truth}")
    };
    let mut lines = vec![line("version", [known, truth].map(|it| Some(it?.number.to_string())))];
    if let Some((known, truth)) = known.zip(truth) {
        let mut fields = differences(known.object, truth.object);
        fields.retain(|(path, _)| {
            !["metadata.resourceVersion", "metadata.generation"].contains(&&**path)
        });
        lines.extend(fields.into_iter().take(FIELDS_SHOWN).map(|(path, sides)| line(&path, sides)));
    }
    lines
}
