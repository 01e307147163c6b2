package io.ringcast.jms.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;

/** Relays loopback connections to a test's broker, and loses their bytes or cuts them on demand. */
public final class Proxy implements AutoCloseable {
  private final InetAddress loopback = InetAddress.getLoopbackAddress();
  private final ServerSocket listener = new ServerSocket(0, 64, loopback);
  private final int brokerPort;
  private final Queue<Socket> sockets = new ConcurrentLinkedQueue<>();
  private final Semaphore losses = new Semaphore(0);
  private volatile boolean losesRequests;
  private volatile boolean losesReplies;

  public Proxy(Broker broker) throws IOException {
    brokerPort = URI.create(broker.url()).getPort();
    inBackground(this::accept);
  }

  public String url() {
    return "tcp://127.0.0.1:" + listener.getLocalPort();
  }

  /** Nothing more reaches the broker, on new connections too. */
  public void loseRequests() {
    losesRequests = true;
  }

  /** Nothing more reaches the clients. */
  public void loseReplies() {
    losesReplies = true;
  }

  /** Waits until some bytes have been lost. */
  public void awaitLoss() throws InterruptedException {
    losses.acquire();
  }

  /** Ends the present connections, and relays later ones whole. */
  public void mend() {
    losesRequests = false;
    losesReplies = false;
    cut();
  }

  /** Ends the present connections. */
  public void cut() {
    for (Socket socket : sockets.stream().toList()) {
      sockets.remove(socket);
      try {
        socket.close();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  @Override
  public void close() throws IOException {
    listener.close();
    cut();
  }

  private void accept() {
    while (!listener.isClosed()) {
      try {
        Socket client = listener.accept();
        inBackground(() -> serve(client));
      } catch (IOException closed) {
        // The loop ends.
      }
    }
  }

  private void serve(Socket client) {
    sockets.add(client);
    try (client;
        Socket broker = new Socket(loopback, brokerPort)) {
      inBackground(() -> relay(broker, client, true));
      relay(client, broker, false);
    } catch (IOException refused) {
      // The client sees its connection end.
    }
  }

  private void relay(Socket from, Socket to, boolean isReply) {
    byte[] buffer = new byte[64 * 1024];
    boolean hasLost = false;
    try (to) {
      to.setTcpNoDelay(true);
      for (int count; (count = from.getInputStream().read(buffer)) > 0; ) {
        hasLost |= isReply ? losesReplies : losesRequests;
        if (hasLost) {
          losses.release();
        } else {
          to.getOutputStream().write(buffer, 0, count);
        }
      }
    } catch (IOException ended) {
      // Closing the other side passes the end on.
    }
  }

  private static void inBackground(Runnable task) {
    Thread thread = new Thread(task, "proxy");
    thread.setDaemon(true);
    thread.start();
  }
}
