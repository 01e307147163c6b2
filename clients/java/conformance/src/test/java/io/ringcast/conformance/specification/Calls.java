package io.ringcast.conformance.specification;

import jakarta.jms.CompletionListener;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;

/** Helpers for calls that block, and for listeners whose bodies throw checked exceptions. */
final class Calls {
  private Calls() {}

  interface Action {
    void run() throws Exception;
  }

  interface Handler {
    void handle(Message message) throws Exception;
  }

  /** Makes the call in a new thread, and returns once that thread waits or has finished. */
  static <T> Future<T> blocked(Callable<T> call) {
    FutureTask<T> task = new FutureTask<>(call);
    Thread thread = new Thread(task);
    thread.setDaemon(true);
    thread.start();
    while (thread.getState() == Thread.State.RUNNABLE) {
      Thread.yield();
    }
    return task;
  }

  /** The class of what the action throws, or {@code Void}. */
  static Class<?> thrownBy(Action action) {
    try {
      action.run();
      return Void.class;
    } catch (Exception thrown) {
      return thrown.getClass();
    }
  }

  static MessageListener listener(Handler handler) {
    return message -> {
      try {
        handler.handle(message);
      } catch (RuntimeException thrown) {
        throw thrown;
      } catch (Exception thrown) {
        throw new AssertionError(thrown);
      }
    };
  }

  /** Passes a completed send to the handler, and a failed one to {@code failures}. */
  static CompletionListener completion(Handler handler, Consumer<Exception> failures) {
    return new CompletionListener() {
      @Override
      public void onCompletion(Message message) {
        listener(handler).onMessage(message);
      }

      @Override
      public void onException(Message message, Exception exception) {
        failures.accept(exception);
      }
    };
  }

  static CompletionListener completion(Handler handler) {
    return completion(handler, Exception::printStackTrace);
  }
}
