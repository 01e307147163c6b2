//! Stops the stores, starts them again, and holds what they recover against their models.

use std::collections::BTreeSet;

use ringcast::store::inspect::Survey;
use ringcast::store::{Disk, Journal, Receipt, Recovery, StoreError};

use super::{Crash, LANES, Store, World, holder, number_of};
use crate::disk::SimulatedDisk;
use crate::model::{Contents, Messages, key};
use crate::sample::{open, read_lane};

impl World {
    /// Shuts down cleanly, unless the disk fails first.
    pub fn close(&mut self) {
        self.stores.iter_mut().filter_map(|store| store.journal.as_mut()).for_each(Journal::close);
        self.run();
        if self.is_up() {
            for Store { journal, model, .. } in &mut self.stores {
                assert!(journal.take().unwrap().is_flushed(), "a close has stalled");
                (model.written, model.synced) = (model.effects.len(), model.effects.len());
            }
        }
    }

    pub fn crash(&mut self, crash: Crash) {
        self.stores.iter_mut().for_each(|store| store.journal = None);
        (self.tasks, self.transaction) = (Vec::new(), None);
        if let Crash::PowerCut(kept) = crash {
            self.disk.state().cut_power(kept);
            self.was_power_cut = true;
        }
    }

    /// Crashes, starts again on a disk that works, and checks what is there.
    pub fn restart(&mut self, crash: Crash) {
        self.crash(crash);
        self.mend_disk();
        self.start().unwrap();
    }

    pub fn mend_disk(&mut self) {
        let mut disk = self.disk.state();
        (disk.dies_at, disk.fails_at) = (None, None);
    }

    pub fn recover(&self, disk: &dyn Disk) -> Result<Vec<Recovery>, StoreError> {
        self.stores
            .iter()
            .map(|store| Recovery::read(disk, store.settings.clone(), self.now, |_, _| {}))
            .collect()
    }

    pub fn start(&mut self) -> Result<(), StoreError> {
        let recoveries = self.recover(&self.disk)?;
        // The check reads a copy, so that the run goes on with a backlog that is unread.
        let copy = self.disk.clone();
        recoveries.iter().try_for_each(|recovery| recovery.repair(&self.disk))?;
        self.check(&copy);
        for (store, journal) in self.stores.iter_mut().zip(open(recoveries)) {
            store.unread = Default::default();
            store
                .model
                .base
                .messages
                .keys()
                .for_each(|&(lane, number)| store.unread[lane].push_back((number, usize::MAX)));
            (store.journal, store.delivered, store.awaited) =
                (Some(journal), Vec::new(), Vec::new());
        }
        self.was_power_cut = false;
        Ok(())
    }

    fn check(&mut self, disk: &SimulatedDisk) {
        (disk.state().dies_at, disk.state().fails_at) = (None, None);
        disk.state().capacity = usize::MAX;
        let mut surveys =
            self.stores.each_ref().map(|store| Survey::read(disk, store.settings.clone()).unwrap());
        Survey::settle(&mut surveys);
        let recoveries = self.recover(disk).unwrap();
        recoveries.iter().for_each(|recovery| recovery.repair(disk).unwrap());
        let has = |recovery: &Recovery, &(source, sequence): &(u64, u64)| {
            recovery.has_receipt(Receipt { source, sequence })
        };
        let receipts: Vec<BTreeSet<_>> = recoveries
            .iter()
            .map(|recovery| {
                self.receipts.iter().filter(|receipt| has(recovery, receipt)).copied().collect()
            })
            .collect();
        let is_decided = |receipt| receipts.iter().any(|receipts| receipts.contains(&key(receipt)));
        for recovery in &recoveries {
            self.tally.torn += usize::from(recovery.is_torn());
            self.tally.committed_in_doubt +=
                usize::from(recovery.in_doubt().is_some_and(is_decided));
            self.tally.aborted_in_doubt +=
                usize::from(recovery.in_doubt().is_some_and(|receipt| !is_decided(receipt)));
        }
        for (index, mut journal) in open(recoveries).into_iter().enumerate() {
            let mut messages = Messages::new();
            for lane in 0..LANES {
                for kept in read_lane(disk, &mut journal, &holder(lane)) {
                    let number = number_of(&kept.bytes);
                    assert!(kept.bytes == self.bodies[number], "message {number} has changed");
                    assert!(
                        messages.last_key_value().is_none_or(|(&last, _)| last < (lane, number)),
                        "message {number} is out of order"
                    );
                    messages.insert((lane, number), kept.deliveries);
                }
            }
            let surveyed = self.surveyed(disk, &surveys[index]);
            let found = Contents { messages, receipts: receipts[index].clone() };
            self.stores[index].model.check(found, self.was_power_cut, is_decided);
            // No crash shortens a file, but a test may.
            let damage =
                surveys[index].damage.iter().find(|damage| !damage.problem.contains("cut short"));
            assert_eq!(damage, None, "the offline tools take a crash for damage");
            assert_eq!(
                surveyed, self.stores[index].model.base.messages,
                "the offline tools disagree with recovery"
            );
        }
    }

    /// What the offline tools find.
    pub fn surveyed(&self, disk: &dyn Disk, survey: &Survey) -> Messages {
        let mut messages = Messages::new();
        for message in survey.messages() {
            let bytes = message.load(disk).unwrap().0;
            assert!(bytes == self.bodies[number_of(&bytes)], "a message is not whole");
            for &(lane, deliveries) in &message.shares {
                let lane = (0..LANES)
                    .find(|&known| survey.holder(lane) == Some(&holder(known)))
                    .unwrap_or(LANES);
                messages.insert((lane, number_of(&bytes)), deliveries);
            }
        }
        messages
    }
}
