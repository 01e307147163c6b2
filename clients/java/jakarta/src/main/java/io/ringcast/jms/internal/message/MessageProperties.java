package io.ringcast.jms.internal.message;

import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.Output;
import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotWriteableException;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;

/**
 * The properties of a message. Those of a received message are read-only, so they stay encoded and
 * are looked up in place. Those that the application sets are in a map.
 */
abstract class MessageProperties extends MessageHeaders {
  /** Stands for a property that is not there, as null stands for one whose value is null. */
  private static final Object ABSENT = new Object();

  /** Whether the properties are those of the received header block. */
  boolean arePropertiesReadOnly;

  /** Null while none has been set. */
  private Map<String, Object> written;

  /** Whether a name that starts with {@code JMS_} has been set, which few messages have. */
  private boolean hasWrittenProviderProperty;

  /** A property as a selector sees it: null if it is absent or malformed. */
  public final Object selectorProperty(String name) {
    try {
      Object value = lookUp(name);
      return value == ABSENT ? null : value;
    } catch (MalformedException e) {
      return null;
    }
  }

  /** Whether one of the provider's flags is there and true. */
  final boolean hasFlag(String name) {
    return (arePropertiesReadOnly || hasWrittenProviderProperty)
        && PropertyRules.isTrue(selectorProperty(name));
  }

  private Object lookUp(String name) {
    if (!arePropertiesReadOnly || name == null) {
      return written == null ? ABSENT : written.getOrDefault(name, ABSENT);
    } else if (name.equals(PropertyRules.DELIVERY_COUNT)) {
      return deliveryCount;
    }
    Input entries = new Input();
    findHeader(PropertyRules.headerOf(name), entries);
    return Values.seek(entries, name) ? Values.read(entries) : ABSENT;
  }

  /** Appends the entries that belong in one of the two headers that hold properties. */
  final void writeProperties(Output out, int tag) {
    if (arePropertiesReadOnly) {
      Input entries = new Input();
      findHeader(tag, entries);
      out.raw(entries.array(), entries.position(), entries.remaining());
    } else if (written != null && (tag == Header.PROPERTIES || hasWrittenProviderProperty)) {
      for (Map.Entry<String, Object> entry : written.entrySet()) {
        String name = entry.getKey();
        if (PropertyRules.headerOf(name) == tag && PropertyRules.isSent(name)) {
          Values.write(out.text(name), entry.getValue());
        }
      }
    }
  }

  final boolean mayHaveProperties() {
    return arePropertiesReadOnly || written != null;
  }

  /** Makes {@code JMS_TIBCO_MSG_EXT} true, as it must be for a body with lists or maps. */
  final void flagNesting() {
    if (!arePropertiesReadOnly) {
      put(PropertyRules.MSG_EXT, true);
    }
  }

  private void put(String name, Object value) {
    if (written == null) {
      written = new LinkedHashMap<>();
    }
    written.put(name, value);
    hasWrittenProviderProperty |= PropertyRules.headerOf(name) == Header.PROVIDER_PROPERTIES;
  }

  private Object find(String name) throws MessageFormatException {
    try {
      return lookUp(name);
    } catch (MalformedException e) {
      throw Faults.malformed(e);
    }
  }

  @Override
  public void clearProperties() {
    arePropertiesReadOnly = false;
    written = null;
    hasWrittenProviderProperty = false;
  }

  @Override
  public boolean propertyExists(String name) throws JMSException {
    return find(name) != ABSENT;
  }

  @Override
  public Enumeration<String> getPropertyNames() throws JMSException {
    Set<String> names = new LinkedHashSet<>(written == null ? Set.of() : written.keySet());
    if (arePropertiesReadOnly) {
      addReceivedNames(Header.PROPERTIES, names);
      addReceivedNames(Header.PROVIDER_PROPERTIES, names);
      names.add(PropertyRules.DELIVERY_COUNT);
    }
    return Collections.enumeration(names);
  }

  private void addReceivedNames(int tag, Set<String> names) throws MessageFormatException {
    Input entries = new Input();
    findHeader(tag, entries);
    try {
      while (entries.remaining() > 0) {
        names.add(Values.readName(entries));
        Values.skip(entries);
      }
    } catch (MalformedException e) {
      throw Faults.malformed(e);
    }
  }

  @Override
  public Object getObjectProperty(String name) throws JMSException {
    Object value = find(name);
    return value == ABSENT ? null : Values.expose(value);
  }

  @Override
  public void setObjectProperty(String name, Object value) throws JMSException {
    PropertyRules.checkNamed(name);
    if (arePropertiesReadOnly) {
      throw new MessageNotWriteableException(
          "a received message's properties are read-only until clearProperties");
    }
    PropertyRules.check(name, value);
    put(name, value);
  }

  @Override
  public boolean getBooleanProperty(String name) throws JMSException {
    return Conversions.toBoolean(getObjectProperty(name));
  }

  @Override
  public byte getByteProperty(String name) throws JMSException {
    return Conversions.toByte(getObjectProperty(name));
  }

  @Override
  public short getShortProperty(String name) throws JMSException {
    return Conversions.toShort(getObjectProperty(name));
  }

  @Override
  public int getIntProperty(String name) throws JMSException {
    return Conversions.toInt(getObjectProperty(name));
  }

  @Override
  public long getLongProperty(String name) throws JMSException {
    return Conversions.toLong(getObjectProperty(name));
  }

  @Override
  public float getFloatProperty(String name) throws JMSException {
    return Conversions.toFloat(getObjectProperty(name));
  }

  @Override
  public double getDoubleProperty(String name) throws JMSException {
    return Conversions.toDouble(getObjectProperty(name));
  }

  @Override
  public String getStringProperty(String name) throws JMSException {
    return Conversions.toText(getObjectProperty(name));
  }

  @Override
  public void setBooleanProperty(String name, boolean value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setByteProperty(String name, byte value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setShortProperty(String name, short value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setIntProperty(String name, int value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setLongProperty(String name, long value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setFloatProperty(String name, float value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setDoubleProperty(String name, double value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setStringProperty(String name, String value) throws JMSException {
    setObjectProperty(name, value);
  }
}
