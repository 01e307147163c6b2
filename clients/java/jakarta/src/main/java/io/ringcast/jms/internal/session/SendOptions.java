package io.ringcast.jms.internal.session;

import io.ringcast.jms.Ringcast;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;

/** How a producer sends: what both APIs let an application set, checked as it is set. */
public final class SendOptions {
  private int deliveryMode = Message.DEFAULT_DELIVERY_MODE;
  private int priority = Message.DEFAULT_PRIORITY;
  private long timeToLive = Message.DEFAULT_TIME_TO_LIVE;
  private long deliveryDelay = Message.DEFAULT_DELIVERY_DELAY;
  private boolean omitsId;
  private boolean omitsTimestamp;

  /** A copy, for one send that gives these three itself. */
  SendOptions with(int newMode, int newPriority, long newTimeToLive) throws JMSException {
    SendOptions copy = new SendOptions();
    copy.setDeliveryMode(newMode);
    copy.setPriority(newPriority);
    copy.setTimeToLive(newTimeToLive);
    copy.deliveryDelay = deliveryDelay;
    copy.omitsId = omitsId;
    copy.omitsTimestamp = omitsTimestamp;
    return copy;
  }

  public int deliveryMode() {
    return deliveryMode;
  }

  public void setDeliveryMode(int mode) throws JMSException {
    if (mode != DeliveryMode.PERSISTENT
        && mode != DeliveryMode.NON_PERSISTENT
        && mode != Ringcast.RELIABLE_DELIVERY) {
      throw new JMSException("there is no delivery mode " + mode + "; the modes are 1, 2 and 22");
    }
    deliveryMode = mode;
  }

  public int priority() {
    return priority;
  }

  public void setPriority(int newPriority) throws JMSException {
    if (newPriority < 0 || newPriority > 9) {
      throw new JMSException("a priority is from 0 to 9, not " + newPriority);
    }
    priority = newPriority;
  }

  public long timeToLive() {
    return timeToLive;
  }

  public void setTimeToLive(long milliseconds) throws JMSException {
    timeToLive = duration("a time to live", milliseconds);
  }

  public long deliveryDelay() {
    return deliveryDelay;
  }

  public void setDeliveryDelay(long milliseconds) throws JMSException {
    deliveryDelay = duration("a delivery delay", milliseconds);
  }

  private static long duration(String what, long milliseconds) throws JMSException {
    if (milliseconds < 0) {
      throw new JMSException(what + " cannot be negative: " + milliseconds);
    }
    return milliseconds;
  }

  public boolean omitsId() {
    return omitsId;
  }

  public void setOmitsId(boolean omits) {
    omitsId = omits;
  }

  public boolean omitsTimestamp() {
    return omitsTimestamp;
  }

  public void setOmitsTimestamp(boolean omits) {
    omitsTimestamp = omits;
  }
}
