package io.ringcast.jms.internal.message;

import io.ringcast.jms.internal.wire.LittleEndian;
import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.util.Arrays;
import java.util.Objects;

/**
 * A body of plain bytes, with numbers and strings as {@link DataOutputStream} has them. A read that
 * fails leaves the position where it was.
 */
public final class RingcastBytesMessage extends SequentialMessage implements BytesMessage {
  RingcastBytesMessage() {}

  @Override
  int bodyKind() {
    return Envelope.BYTES;
  }

  @Override
  Object wholeBody() throws JMSException {
    reset();
    int length = unread();
    return length == 0 ? null : Arrays.copyOfRange(body, bodyStart, bodyStart + length);
  }

  @Override
  boolean canAssignBodyTo(Class<?> type) throws JMSException {
    return openBody().remaining() == 0 || type.isAssignableFrom(byte[].class);
  }

  /**
   * Passes over {@code length} bytes, and returns the index of the first. It may replace the body's
   * array.
   */
  private int take(int length) throws JMSException {
    if (unread() < length) {
      throw new MessageEOFException("the body ends before the value does");
    }
    position += length;
    return bodyStart + position - length;
  }

  @Override
  public long getBodyLength() throws JMSException {
    return unread() + position;
  }

  @Override
  public boolean readBoolean() throws JMSException {
    return readByte() != 0;
  }

  @Override
  public byte readByte() throws JMSException {
    int at = take(1);
    return body[at];
  }

  @Override
  public int readUnsignedByte() throws JMSException {
    return readByte() & 0xff;
  }

  @Override
  public short readShort() throws JMSException {
    int at = take(2);
    return Short.reverseBytes((short) LittleEndian.u16(body, at));
  }

  @Override
  public int readUnsignedShort() throws JMSException {
    return readShort() & 0xffff;
  }

  @Override
  public char readChar() throws JMSException {
    return (char) readShort();
  }

  @Override
  public int readInt() throws JMSException {
    int at = take(4);
    return Integer.reverseBytes(LittleEndian.u32(body, at));
  }

  @Override
  public long readLong() throws JMSException {
    int at = take(8);
    return Long.reverseBytes(LittleEndian.u64(body, at));
  }

  @Override
  public float readFloat() throws JMSException {
    return Float.intBitsToFloat(readInt());
  }

  @Override
  public double readDouble() throws JMSException {
    return Double.longBitsToDouble(readLong());
  }

  @Override
  public String readUTF() throws JMSException {
    int left = unread();
    ByteArrayInputStream bytes = new ByteArrayInputStream(body, bodyStart + position, left);
    try {
      String text = new DataInputStream(bytes).readUTF();
      position += left - bytes.available();
      return text;
    } catch (EOFException e) {
      throw new MessageEOFException("the body ends before the string does");
    } catch (IOException e) {
      throw Faults.format("the bytes are not modified UTF-8", e);
    }
  }

  @Override
  public int readBytes(byte[] buffer) throws JMSException {
    unread();
    return readBytes(buffer, buffer.length);
  }

  @Override
  public int readBytes(byte[] buffer, int length) throws JMSException {
    int left = unread();
    Objects.checkFromIndexSize(0, length, buffer.length);
    if (left == 0) {
      return -1;
    }
    int count = Math.min(left, length);
    System.arraycopy(body, bodyStart + position, buffer, 0, count);
    position += count;
    return count;
  }

  @Override
  public void writeBoolean(boolean value) throws JMSException {
    sink(1).u8(value ? 1 : 0);
  }

  @Override
  public void writeByte(byte value) throws JMSException {
    sink(1).u8(value);
  }

  @Override
  public void writeShort(short value) throws JMSException {
    sink(2).u16(Short.reverseBytes(value));
  }

  @Override
  public void writeChar(char value) throws JMSException {
    writeShort((short) value);
  }

  @Override
  public void writeInt(int value) throws JMSException {
    sink(4).u32(Integer.reverseBytes(value));
  }

  @Override
  public void writeLong(long value) throws JMSException {
    sink(8).u64(Long.reverseBytes(value));
  }

  @Override
  public void writeFloat(float value) throws JMSException {
    writeInt(Float.floatToIntBits(value));
  }

  @Override
  public void writeDouble(double value) throws JMSException {
    writeLong(Double.doubleToLongBits(value));
  }

  @Override
  public void writeUTF(String value) throws JMSException {
    checkWritable();
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try {
      new DataOutputStream(bytes).writeUTF(value);
    } catch (IOException e) {
      throw Faults.format("writeUTF takes at most 65,535 bytes", e);
    }
    writeBytes(bytes.toByteArray());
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
    sink(length).raw(value, offset, length);
  }

  @Override
  public void writeObject(Object value) throws JMSException {
    checkWritable();
    Objects.requireNonNull(value, "a BytesMessage cannot hold null");
    if (value instanceof Boolean flag) {
      writeBoolean(flag);
    } else if (value instanceof Byte number) {
      writeByte(number);
    } else if (value instanceof Short number) {
      writeShort(number);
    } else if (value instanceof Character unit) {
      writeChar(unit);
    } else if (value instanceof Integer number) {
      writeInt(number);
    } else if (value instanceof Long number) {
      writeLong(number);
    } else if (value instanceof Float number) {
      writeFloat(number);
    } else if (value instanceof Double number) {
      writeDouble(number);
    } else if (value instanceof String text) {
      writeUTF(text);
    } else if (value instanceof byte[] bytes) {
      writeBytes(bytes);
    } else {
      throw new MessageFormatException(
          "a BytesMessage cannot hold a " + value.getClass().getName());
    }
  }
}
