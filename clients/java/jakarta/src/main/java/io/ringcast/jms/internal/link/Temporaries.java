package io.ringcast.jms.internal.link;

import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.Output;
import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.ObjIntConsumer;

/** A link's temporary destinations. They end with a line, so each new line makes them again. */
public final class Temporaries {
  private record Temporary(boolean isQueue, String name) {
    void create(Output out, int request) {
      ClientFrames.createTemporary(out, request, isQueue, name);
    }

    void delete(Output out, int request) {
      ClientFrames.deleteTemporary(out, request, isQueue, name);
    }
  }

  private final Link link;

  /** The broker bounds them. Guarded by this object's monitor. */
  private final Set<Temporary> existing = new HashSet<>();

  Temporaries(Link link) {
    this.link = link;
  }

  public void create(boolean isQueue, String name) throws JMSException {
    Temporary temporary = new Temporary(isQueue, name);
    change(temporary::create, () -> existing.add(temporary));
  }

  public void delete(boolean isQueue, String name) throws JMSException {
    Temporary temporary = new Temporary(isQueue, name);
    change(temporary::delete, () -> existing.remove(temporary));
  }

  /**
   * A change counts only if it is noted before its line ends, and so before the next is restored.
   */
  private void change(ObjIntConsumer<Output> frame, Runnable note) throws JMSException {
    while (true) {
      Line line = link.awaitLine();
      BrokerFrame answer = line.ask(frame).join();
      synchronized (this) {
        if (line.isUp()) {
          Line.succeeded(answer);
          note.run();
          return;
        }
      }
    }
  }

  /** Makes them all on a new line, and waits. The consumers of one that is refused will fail. */
  void restore(Line line) {
    Map<Temporary, Line.Request> asked = new HashMap<>();
    synchronized (this) {
      existing.forEach(temporary -> asked.put(temporary, line.ask(temporary::create)));
    }
    asked.forEach(
        (temporary, request) -> {
          if (request.join() instanceof BrokerFrame.Failed failed) {
            Failures.LOG.log(
                Level.WARNING,
                "cannot restore " + temporary.name + ": " + failed.refusal().reason());
          }
        });
  }
}
