package io.ringcast.jms.internal.session;

import io.ringcast.jms.internal.link.Failures;
import io.ringcast.jms.internal.link.Interest;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import java.util.Enumeration;
import java.util.NoSuchElementException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A view of a queue. Each enumeration is a listing of its own, which the broker streams under
 * credit.
 */
final class RingcastBrowser implements QueueBrowser {
  private final RingcastSession session;
  private final Interest interest;
  private final Set<Listing> listings = ConcurrentHashMap.newKeySet();
  private volatile boolean isClosed;

  RingcastBrowser(RingcastSession session, Interest interest) {
    this.session = session;
    this.interest = interest;
  }

  @Override
  public Queue getQueue() throws JMSException {
    checkOpen();
    return (Queue) interest.destination();
  }

  @Override
  public String getMessageSelector() throws JMSException {
    checkOpen();
    return interest.selector().isEmpty() ? null : interest.selector();
  }

  @Override
  public Enumeration<Message> getEnumeration() throws JMSException {
    checkOpen();
    Listing listing = new Listing(session.feeds.open(interest, AcknowledgeMode.NONE));
    listings.add(listing);
    session.feeds.start(listing.feed, null);
    return listing;
  }

  @Override
  public void close() {
    isClosed = true;
    listings.forEach(Listing::end);
  }

  private void checkOpen() throws IllegalStateException {
    session.checkOpen();
    if (isClosed) {
      throw new IllegalStateException("the browser is closed");
    }
  }

  private final class Listing implements Enumeration<Message> {
    private final Feed feed;
    private Message next;

    Listing(Feed feed) {
      this.feed = feed;
    }

    @Override
    public boolean hasMoreElements() {
      try {
        next = next == null || isClosed ? fetch() : next;
      } catch (JMSException failure) {
        throw Unchecked.of(failure);
      }
      if (next == null) {
        end();
      }
      return next != null;
    }

    @Override
    public Message nextElement() {
      if (!hasMoreElements()) {
        throw new NoSuchElementException("the browser has no more messages");
      }
      Message message = next;
      next = null;
      return message;
    }

    private Message fetch() throws JMSException {
      session.dispatcher.lock.lock();
      try {
        while (!isClosed && !session.dispatcher.isEnded()) {
          Message message = feed.peek();
          if (message != null) {
            feed.take(false);
            return message;
          } else if (feed.isListed()) {
            break;
          }
          feed.checkFailure();
          feed.news.await();
        }
        return null;
      } catch (InterruptedException interrupt) {
        throw Failures.interrupted(interrupt);
      } finally {
        session.dispatcher.lock.unlock();
      }
    }

    void end() {
      if (listings.remove(this)) {
        session.feeds.release(feed);
      }
    }
  }
}
