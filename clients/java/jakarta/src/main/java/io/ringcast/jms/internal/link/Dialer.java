package io.ringcast.jms.internal.link;

import io.ringcast.jms.internal.wire.BrokerFrame;
import io.ringcast.jms.internal.wire.ClientFrames;
import io.ringcast.jms.internal.wire.ErrorCode;
import io.ringcast.jms.internal.wire.FrameType;
import io.ringcast.jms.internal.wire.Output;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import javax.net.ssl.SSLContext;

/**
 * Makes links: tries each URL in turn, for a number of attempts. A link is fault-tolerant if there
 * are several URLs, {@code reconnect} allows an attempt, and the broker agrees.
 */
public record Dialer(String urls, Retries connect, Retries reconnect, Tls tls) {
  private static final int TOKEN_BYTES = 16;

  /**
   * Returns a link that the broker has welcomed.
   *
   * @param onFailure told once, on the link's own thread, if the link ends other than by its close
   */
  public Link dial(Login login, Consumer<JMSException> onFailure) throws JMSException {
    List<ServerUrl> places = ServerUrl.parseAll(urls);
    SSLContext context = places.stream().anyMatch(ServerUrl::isTls) ? tls.context() : null;
    long features = places.size() > 1 && reconnect.count() > 0 ? ClientFrames.FAULT_TOLERANT : 0;
    Output hello = hello(login, features, new byte[0]);
    if (hello.size() + (features == 0 ? 0 : TOKEN_BYTES) > FrameType.MAX_FIRST_PAYLOAD_BYTES) {
      throw new JMSSecurityException("the user name and the password take more than 4 KB");
    }
    Attempt.Greeting greeting = reach(places, context, hello);
    BrokerFrame.Welcome welcome = greeting.welcome();
    Redialer redialer = null;
    if (features != 0 && welcome.isFaultTolerant()) {
      Output again = hello(login, features, welcome.sessionToken());
      redialer =
          new Redialer(
              places, reconnect, url -> new Attempt(url, context, again, reconnect.timeoutMs()));
    }
    return Link.start(greeting, redialer, onFailure);
  }

  private Attempt.Greeting reach(List<ServerUrl> places, SSLContext context, Output hello)
      throws JMSException {
    for (int round = 1; ; round++) {
      List<JMSException> failures = new ArrayList<>();
      for (ServerUrl url : places) {
        Attempt attempt = new Attempt(url, context, hello, connect.timeoutMs());
        try {
          return attempt.run();
        } catch (Attempt.Rejection rejection) {
          JMSException failure = rejection.refusal.toException();
          int code = rejection.refusal.code();
          if (code != ErrorCode.SHUTTING_DOWN && code != ErrorCode.TOO_MANY_CONNECTIONS) {
            throw failure;
          }
          failures.add(failure);
        } catch (IOException cause) {
          failures.add(Failures.because(new JMSException(attempt.explain(cause)), cause));
        }
      }
      if (round >= connect.count()) {
        // The last URL is often a standby, whose refusal says nothing of why the active one failed.
        JMSException last = failures.remove(failures.size() - 1);
        failures.forEach(last::addSuppressed);
        throw last;
      }
      try {
        Thread.sleep(connect.delayMs());
      } catch (InterruptedException interrupt) {
        throw Failures.interrupted(interrupt);
      }
    }
  }

  private static Output hello(Login login, long features, byte[] sessionToken) {
    Output hello = new Output();
    ClientFrames.hello(
        hello,
        ClientFrames.VERSION,
        ClientFrames.VERSION,
        features,
        orEmpty(login.clientId()),
        orEmpty(login.user()),
        orEmpty(login.password()),
        sessionToken);
    return hello;
  }

  private static String orEmpty(String text) {
    return text == null ? "" : text;
  }
}
