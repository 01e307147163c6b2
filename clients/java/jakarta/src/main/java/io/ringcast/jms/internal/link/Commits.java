package io.ringcast.jms.internal.link;

import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.Refusal;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A link's commits that await their outcome: at most one for each session. Where a line ends before
 * its answer, the next line is asked.
 */
final class Commits {
  private static final BrokerFrame UNSENT =
      new BrokerFrame.Failed(
          0, new Refusal(ErrorCode.ROLLED_BACK, "the connection was lost before the commit"));

  /** Completes with DONE, with FAILED, or with CLOSE if the outcome is unknown. */
  private static final class Commit extends CompletableFuture<BrokerFrame> {
    /** 0 unless it has been written. */
    long number;
  }

  private final Link link;

  /** Added to under the link's lock, and only while the commit's line is up. */
  private final Set<Commit> open = ConcurrentHashMap.newKeySet();

  /** Guarded by the link's lock, so that numbers rise on the wire. */
  private long lastNumber;

  Commits(Link link) {
    this.link = link;
  }

  CompletableFuture<BrokerFrame> send(Line line, int transaction, long[] reads) {
    Commit commit = new Commit();
    Line.Request asked = new Line.Request();
    // Before it is sent, so that an answer takes effect before the line's end does.
    asked.thenAccept(
        answer -> {
          if (!(answer instanceof BrokerFrame.Close)) {
            settle(commit, answer);
          }
        });
    line.ask(
        asked,
        (out, request) -> {
          if (!line.isUp()) {
            return;
          }
          commit.number = ++lastNumber;
          open.add(commit);
          if (link.isFaultTolerant()) {
            ClientFrames.numberedCommit(out, request, transaction, commit.number, reads);
          } else {
            ClientFrames.commit(out, request, transaction, reads);
          }
        });
    return commit.number == 0 ? CompletableFuture.completedFuture(UNSENT) : commit;
  }

  /**
   * Asks a new line about each commit in doubt, and waits. What it leaves open, the next is asked.
   */
  void learnOutcomes(Line line) {
    List<CompletableFuture<Void>> answers =
        inDoubt().stream()
            .map(
                commit ->
                    line.ask((out, request) -> ClientFrames.outcome(out, request, commit.number))
                        .thenAccept(answer -> learn(commit, answer)))
            .toList();
    answers.forEach(CompletableFuture::join);
  }

  private void learn(Commit commit, BrokerFrame answer) {
    if (answer instanceof BrokerFrame.Failed failed
        && failed.refusal().code() != ErrorCode.ROLLED_BACK) {
      settle(commit, new BrokerFrame.Close(failed.refusal()));
    } else if (!(answer instanceof BrokerFrame.Close)) {
      settle(commit, answer);
    }
  }

  /** The link has ended. */
  void fail(Refusal reason) {
    inDoubt().forEach(commit -> settle(commit, new BrokerFrame.Close(reason)));
  }

  private List<Commit> inDoubt() {
    link.lock.lock();
    try {
      return List.copyOf(open);
    } finally {
      link.lock.unlock();
    }
  }

  private void settle(Commit commit, BrokerFrame outcome) {
    open.remove(commit);
    commit.complete(outcome);
  }
}
