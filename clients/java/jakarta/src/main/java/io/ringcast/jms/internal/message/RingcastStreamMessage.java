package io.ringcast.jms.internal.message;

import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.StreamMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** A body of typed values, read in order. A read that fails leaves the position where it was. */
public final class RingcastStreamMessage extends SequentialMessage implements StreamMessage {
  @FunctionalInterface
  private interface Conversion<T> {
    T apply(Object value) throws MessageFormatException;
  }

  private final Input cursor = new Input();

  /** Whether {@code readBytes} has begun a field, and has not yet reported its end. */
  private boolean isInsideBytes;

  private int bytesLeft;

  RingcastStreamMessage() {}

  @Override
  int bodyKind() {
    return Envelope.STREAM;
  }

  /** Every value, whatever the mode and the position, which stay as they are. */
  List<Object> values() throws JMSException {
    Input in = openBody();
    List<Object> values = new ArrayList<>();
    try {
      while (in.remaining() > 0) {
        values.add(Values.read(in));
      }
    } catch (MalformedException e) {
      throw Faults.malformed(e);
    }
    return values;
  }

  @Override
  public void reset() {
    super.reset();
    isInsideBytes = false;
    bytesLeft = 0;
  }

  @Override
  Object wholeBody() throws MessageFormatException {
    throw new MessageFormatException("a StreamMessage's body cannot be read as one object");
  }

  /** A cursor at the next value. */
  private Input nextValue() throws JMSException {
    int left = unread();
    if (bytesLeft > 0) {
      throw new MessageFormatException("readBytes must first finish the field that it has begun");
    } else if (left == 0) {
      throw new MessageEOFException("the stream has no more values");
    }
    return cursor.reset(body, bodyStart + position, left);
  }

  private <T> T read(Conversion<T> conversion) throws JMSException {
    try {
      Input in = nextValue();
      Object value = Values.read(in);
      T converted = conversion.apply(value instanceof Nested nested ? nested.open() : value);
      position = in.position() - bodyStart;
      isInsideBytes = false;
      return converted;
    } catch (MalformedException e) {
      throw Faults.malformed(e);
    }
  }

  @Override
  public Object readObject() throws JMSException {
    return read(value -> value);
  }

  @Override
  public int readBytes(byte[] buffer) throws JMSException {
    unread();
    int room = buffer.length;
    if (isInsideBytes ? bytesLeft == 0 : !beginBytes()) {
      isInsideBytes = false;
      return -1;
    }
    int count = Math.min(room, bytesLeft);
    System.arraycopy(body, bodyStart + position, buffer, 0, count);
    position += count;
    bytesLeft -= count;
    isInsideBytes = count == room;
    return count;
  }

  /** Moves to the first byte of the next value, or past it and returns false if it is null. */
  private boolean beginBytes() throws JMSException {
    try {
      Input in = nextValue();
      if (in.u8() != Values.BYTES) {
        read(Conversions::toBytes);
        return false;
      }
      int length = in.varint32();
      position = in.skip(length) - bodyStart;
      bytesLeft = length;
      return true;
    } catch (MalformedException e) {
      throw Faults.malformed(e);
    }
  }

  @Override
  public void writeObject(Object value) throws JMSException {
    Values.write(sink(0), admit(value));
  }

  @Override
  public void writeBytes(byte[] value) throws JMSException {
    checkWritable();
    writeBytes(value, 0, value.length);
  }

  @Override
  public void writeBytes(byte[] value, int offset, int length) throws JMSException {
    checkWritable();
    Objects.checkFromIndexSize(offset, length, value.length);
    sink(0).u8(Values.BYTES).bytes(value, offset, length);
  }

  @Override
  public boolean readBoolean() throws JMSException {
    return read(Conversions::toBoolean);
  }

  @Override
  public byte readByte() throws JMSException {
    return read(Conversions::toByte);
  }

  @Override
  public short readShort() throws JMSException {
    return read(Conversions::toShort);
  }

  @Override
  public char readChar() throws JMSException {
    return read(Conversions::toChar);
  }

  @Override
  public int readInt() throws JMSException {
    return read(Conversions::toInt);
  }

  @Override
  public long readLong() throws JMSException {
    return read(Conversions::toLong);
  }

  @Override
  public float readFloat() throws JMSException {
    return read(Conversions::toFloat);
  }

  @Override
  public double readDouble() throws JMSException {
    return read(Conversions::toDouble);
  }

  @Override
  public String readString() throws JMSException {
    return read(Conversions::toText);
  }

  @Override
  public void writeBoolean(boolean value) throws JMSException {
    Values.write(sink(0), value);
  }

  @Override
  public void writeByte(byte value) throws JMSException {
    Values.write(sink(0), value);
  }

  @Override
  public void writeShort(short value) throws JMSException {
    Values.write(sink(0), value);
  }

  @Override
  public void writeChar(char value) throws JMSException {
    Values.write(sink(0), value);
  }

  @Override
  public void writeInt(int value) throws JMSException {
    Values.write(sink(0), value);
  }

  @Override
  public void writeLong(long value) throws JMSException {
    Values.write(sink(0), value);
  }

  @Override
  public void writeFloat(float value) throws JMSException {
    Values.write(sink(0), value);
  }

  @Override
  public void writeDouble(double value) throws JMSException {
    Values.write(sink(0), value);
  }

  @Override
  public void writeString(String value) throws JMSException {
    Values.write(sink(0), value);
  }
}
