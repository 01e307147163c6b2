package io.ringcast.jms.internal.message;

import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.Output;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.MessageFormatException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;

/** A body of named values, in the order in which they were set. */
public final class RingcastMapMessage extends RingcastMessage implements MapMessage {
  /** Null until an entry is set, or the received body is first read. */
  private Map<String, Object> entries;

  RingcastMapMessage() {}

  @Override
  int bodyKind() {
    return Envelope.MAP;
  }

  @Override
  void writeBody(Output out) throws JMSException {
    if (isBodyReadOnly) {
      super.writeBody(out);
      return;
    }
    for (Map.Entry<String, Object> entry : entries().entrySet()) {
      Values.write(out.text(entry.getKey()), entry.getValue());
    }
  }

  private Map<String, Object> entries() throws MessageFormatException {
    if (entries == null) {
      Map<String, Object> decoded = new LinkedHashMap<>();
      Input in = openBody();
      try {
        while (in.remaining() > 0) {
          decoded.putIfAbsent(Values.readName(in), Values.read(in));
        }
      } catch (MalformedException e) {
        throw Faults.malformed(e);
      }
      entries = decoded;
    }
    return entries;
  }

  private void put(String name, Object stored) throws JMSException {
    checkSettable(name);
    entries().put(name, stored);
  }

  private void checkSettable(String name) throws JMSException {
    if (name == null || name.isEmpty()) {
      throw new IllegalArgumentException("a map entry's name is null or empty");
    }
    checkWritable();
  }

  @Override
  public void clearBody() {
    super.clearBody();
    entries = null;
  }

  @Override
  Object wholeBody() throws JMSException {
    Map<String, Object> copy = new LinkedHashMap<>(entries());
    copy.replaceAll((name, value) -> Values.expose(value));
    return copy.isEmpty() ? null : copy;
  }

  @Override
  public Enumeration<String> getMapNames() throws JMSException {
    return Collections.enumeration(new ArrayList<>(entries().keySet()));
  }

  @Override
  public boolean itemExists(String name) throws JMSException {
    return entries().containsKey(name);
  }

  @Override
  public Object getObject(String name) throws JMSException {
    return Values.expose(entries().get(name));
  }

  @Override
  public void setObject(String name, Object value) throws JMSException {
    checkSettable(name);
    entries().put(name, admit(value instanceof byte[] bytes ? bytes.clone() : value));
  }

  @Override
  public byte[] getBytes(String name) throws JMSException {
    return Conversions.toBytes(getObject(name));
  }

  @Override
  public void setBytes(String name, byte[] value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setBytes(String name, byte[] value, int offset, int length) throws JMSException {
    checkSettable(name);
    Objects.checkFromIndexSize(offset, length, value.length);
    entries().put(name, Arrays.copyOfRange(value, offset, offset + length));
  }

  @Override
  public boolean getBoolean(String name) throws JMSException {
    return Conversions.toBoolean(getObject(name));
  }

  @Override
  public byte getByte(String name) throws JMSException {
    return Conversions.toByte(getObject(name));
  }

  @Override
  public short getShort(String name) throws JMSException {
    return Conversions.toShort(getObject(name));
  }

  @Override
  public char getChar(String name) throws JMSException {
    return Conversions.toChar(getObject(name));
  }

  @Override
  public int getInt(String name) throws JMSException {
    return Conversions.toInt(getObject(name));
  }

  @Override
  public long getLong(String name) throws JMSException {
    return Conversions.toLong(getObject(name));
  }

  @Override
  public float getFloat(String name) throws JMSException {
    return Conversions.toFloat(getObject(name));
  }

  @Override
  public double getDouble(String name) throws JMSException {
    return Conversions.toDouble(getObject(name));
  }

  @Override
  public String getString(String name) throws JMSException {
    return Conversions.toText(getObject(name));
  }

  @Override
  public void setBoolean(String name, boolean value) throws JMSException {
    put(name, value);
  }

  @Override
  public void setByte(String name, byte value) throws JMSException {
    put(name, value);
  }

  @Override
  public void setShort(String name, short value) throws JMSException {
    put(name, value);
  }

  @Override
  public void setChar(String name, char value) throws JMSException {
    put(name, value);
  }

  @Override
  public void setInt(String name, int value) throws JMSException {
    put(name, value);
  }

  @Override
  public void setLong(String name, long value) throws JMSException {
    put(name, value);
  }

  @Override
  public void setFloat(String name, float value) throws JMSException {
    put(name, value);
  }

  @Override
  public void setDouble(String name, double value) throws JMSException {
    put(name, value);
  }

  @Override
  public void setString(String name, String value) throws JMSException {
    put(name, value);
  }
}
