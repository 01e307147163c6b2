package io.ringcast.jms.internal.context;

import io.ringcast.jms.RingcastDestination;
import io.ringcast.jms.internal.message.Destinations;
import io.ringcast.jms.internal.message.Messages;
import io.ringcast.jms.internal.session.RingcastSession;
import io.ringcast.jms.internal.session.SendOptions;
import io.ringcast.jms.internal.session.Unchecked;
import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import java.io.Serializable;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;

/**
 * A producer of the simplified API: options, and headers and properties to put on each message. It
 * has no close, and so holds nothing but these.
 */
final class ContextProducer implements JMSProducer {
  private final RingcastSession session;
  private final SendOptions options = new SendOptions();
  private CompletionListener listener;

  /** Holds the headers and properties, by a message's own rules. Null until one is touched. */
  private Message template;

  private Set<String> names;

  ContextProducer(RingcastSession session) {
    this.session = session;
  }

  @Override
  public JMSProducer send(Destination destination, Message message) {
    return sendMade(destination, () -> message);
  }

  @Override
  public JMSProducer send(Destination destination, String body) {
    return sendMade(destination, () -> session.createTextMessage(body));
  }

  @Override
  public JMSProducer send(Destination destination, Serializable body) {
    return sendMade(destination, () -> session.createObjectMessage(body));
  }

  @Override
  public JMSProducer send(Destination destination, byte[] body) {
    return sendMade(
        destination,
        () -> {
          BytesMessage message = session.createBytesMessage();
          if (body != null) {
            message.writeBytes(body);
          }
          return message;
        });
  }

  @Override
  public JMSProducer send(Destination destination, Map<String, Object> body) {
    return sendMade(
        destination,
        () -> {
          MapMessage message = session.createMapMessage();
          if (template != null) {
            // Now, since a property decides whether the body may nest.
            decorate(message);
          }
          if (body != null) {
            for (Map.Entry<String, Object> entry : body.entrySet()) {
              message.setObject(entry.getKey(), entry.getValue());
            }
          }
          return message;
        });
  }

  private JMSProducer sendMade(Destination destination, Unchecked.Call<Message> maker) {
    return change(
        () -> {
          session.checkOpen();
          Message message = maker.call();
          if (message == null) {
            throw new MessageFormatException("the message is null");
          }
          RingcastDestination to = Destinations.from(destination);
          if (template != null) {
            decorate(message);
          }
          session.send(to, message, options, listener);
        });
  }

  private void decorate(Message message) throws JMSException {
    for (String name : names) {
      message.setObjectProperty(name, template.getObjectProperty(name));
    }
    if (template.getJMSCorrelationID() != null) {
      message.setJMSCorrelationID(template.getJMSCorrelationID());
    }
    if (template.getJMSType() != null) {
      message.setJMSType(template.getJMSType());
    }
    if (template.getJMSReplyTo() != null) {
      message.setJMSReplyTo(template.getJMSReplyTo());
    }
  }

  private JMSProducer change(Unchecked.Action action) {
    Unchecked.run(action);
    return this;
  }

  private Message template() {
    if (template == null) {
      template = Messages.create();
      names = new LinkedHashSet<>();
    }
    return template;
  }

  @Override
  public JMSProducer setAsync(CompletionListener completionListener) {
    listener = completionListener;
    return this;
  }

  @Override
  public CompletionListener getAsync() {
    return listener;
  }

  @Override
  public JMSProducer setProperty(String name, Object value) {
    return change(
        () -> {
          template().setObjectProperty(name, value);
          names.add(name);
        });
  }

  @Override
  public JMSProducer clearProperties() {
    return change(
        () -> {
          template().clearProperties();
          names.clear();
        });
  }

  @Override
  public boolean propertyExists(String name) {
    return getPropertyNames().contains(name);
  }

  @Override
  public Set<String> getPropertyNames() {
    template();
    return Collections.unmodifiableSet(names);
  }

  @Override
  public JMSProducer setJMSCorrelationIDAsBytes(byte[] correlationId) {

    return change(() -> template().setJMSCorrelationIDAsBytes(correlationId));
  }

  @Override
  public JMSProducer setJMSCorrelationID(String correlationId) {

    return change(() -> template().setJMSCorrelationID(correlationId));
  }

  @Override
  public byte[] getJMSCorrelationIDAsBytes() {
    return Unchecked.get(template()::getJMSCorrelationIDAsBytes);
  }

  @Override
  public String getJMSCorrelationID() {
    return Unchecked.get(template()::getJMSCorrelationID);
  }

  @Override
  public JMSProducer setJMSType(String type) {
    return change(() -> template().setJMSType(type));
  }

  @Override
  public String getJMSType() {
    return Unchecked.get(template()::getJMSType);
  }

  @Override
  public JMSProducer setJMSReplyTo(Destination replyTo) {
    return change(() -> template().setJMSReplyTo(replyTo));
  }

  @Override
  public Destination getJMSReplyTo() {
    return Unchecked.get(template()::getJMSReplyTo);
  }

  @Override
  public JMSProducer setDeliveryMode(int mode) {
    return change(() -> options.setDeliveryMode(mode));
  }

  @Override
  public int getDeliveryMode() {
    return options.deliveryMode();
  }

  @Override
  public JMSProducer setPriority(int priority) {
    return change(() -> options.setPriority(priority));
  }

  @Override
  public int getPriority() {
    return options.priority();
  }

  @Override
  public JMSProducer setTimeToLive(long milliseconds) {
    return change(() -> options.setTimeToLive(milliseconds));
  }

  @Override
  public long getTimeToLive() {
    return options.timeToLive();
  }

  @Override
  public JMSProducer setDeliveryDelay(long milliseconds) {
    return change(() -> options.setDeliveryDelay(milliseconds));
  }

  @Override
  public long getDeliveryDelay() {
    return options.deliveryDelay();
  }

  @Override
  public JMSProducer setDisableMessageID(boolean disables) {
    return change(() -> options.setOmitsId(disables));
  }

  @Override
  public boolean getDisableMessageID() {
    return options.omitsId();
  }

  @Override
  public JMSProducer setDisableMessageTimestamp(boolean disables) {
    return change(() -> options.setOmitsTimestamp(disables));
  }

  @Override
  public boolean getDisableMessageTimestamp() {
    return options.omitsTimestamp();
  }

  @Override
  public JMSProducer setProperty(String name, boolean value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, byte value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, short value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, int value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, long value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, float value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, double value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public JMSProducer setProperty(String name, String value) {
    return setProperty(name, (Object) value);
  }

  @Override
  public boolean getBooleanProperty(String name) {
    return Unchecked.get(() -> template().getBooleanProperty(name));
  }

  @Override
  public byte getByteProperty(String name) {
    return Unchecked.get(() -> template().getByteProperty(name));
  }

  @Override
  public short getShortProperty(String name) {
    return Unchecked.get(() -> template().getShortProperty(name));
  }

  @Override
  public int getIntProperty(String name) {
    return Unchecked.get(() -> template().getIntProperty(name));
  }

  @Override
  public long getLongProperty(String name) {
    return Unchecked.get(() -> template().getLongProperty(name));
  }

  @Override
  public float getFloatProperty(String name) {
    return Unchecked.get(() -> template().getFloatProperty(name));
  }

  @Override
  public double getDoubleProperty(String name) {
    return Unchecked.get(() -> template().getDoubleProperty(name));
  }

  @Override
  public String getStringProperty(String name) {
    return Unchecked.get(() -> template().getStringProperty(name));
  }

  @Override
  public Object getObjectProperty(String name) {
    return Unchecked.get(() -> template().getObjectProperty(name));
  }
}
