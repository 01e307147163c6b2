package io.ringcast.jms.internal.message;

import static io.ringcast.jms.internal.message.Trips.encode;
import static io.ringcast.jms.internal.message.Trips.received;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ringcast.jms.RingcastQueue;
import jakarta.jms.BytesMessage;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotReadableException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** The states and the contents of text, bytes, map and stream bodies, Ringcast's and foreign. */
class BodiesTest {
  @Test
  void nullTextIsNotEmptyText() throws Exception {
    TextMessage text = Messages.text();
    assertNull(received(received(text)).getText());
    text.setText("");
    assertEquals("", received(text).getText());
  }

  @Test
  void aMessageWithNoBodyIsAssignableToAnything() throws Exception {
    for (Message empty :
        List.<Message>of(
            Messages.create(),
            Messages.text(),
            Messages.bytes(),
            Messages.map(),
            Messages.object(null))) {
      for (Message each : List.of(empty, received(empty))) {
        assertTrue(each.isBodyAssignableTo(Boolean.class));
        assertNull(each.getBody(Boolean.class));
      }
    }
    assertFalse(Messages.stream().isBodyAssignableTo(Object.class));
    assertThrows(MessageFormatException.class, () -> Messages.stream().getBody(Object.class));
  }

  @Test
  void getBodyChecksTheTypeAndResetsBytes() throws Exception {
    BytesMessage bytes = Messages.bytes();
    bytes.writeByte((byte) 1);
    assertTrue(bytes.isBodyAssignableTo(Object.class));
    assertFalse(bytes.isBodyAssignableTo(String.class));
    bytes.writeByte((byte) 2);
    assertArrayEquals(new byte[] {1, 2}, bytes.getBody(byte[].class));
    assertEquals(1, bytes.readByte());
    assertThrows(MessageFormatException.class, () -> bytes.getBody(String.class));
    assertEquals(1, bytes.readByte());
  }

  @Test
  void bytesAreLaidOutAsDataOutputStreamHasThem() throws Exception {
    ByteArrayOutputStream expected = new ByteArrayOutputStream();
    DataOutputStream data = new DataOutputStream(expected);
    data.writeBoolean(true);
    data.writeByte(-2);
    data.writeShort(-3);
    data.writeChar('€');
    data.writeInt(-5);
    data.writeLong(-6);
    data.writeFloat(7.5f);
    data.writeDouble(8.5);
    data.writeUTF("\0😀");
    BytesMessage bytes = Messages.bytes();
    for (Object value : List.of(true, (byte) -2, (short) -3, '€', -5, -6L, 7.5f, 8.5, "\0😀")) {
      bytes.writeObject(value);
    }
    BytesMessage got = received(bytes);
    assertArrayEquals(expected.toByteArray(), got.getBody(byte[].class));
    assertEquals(
        List.of(true, 254, 65_533, '€', -5, -6L, 7.5f, 8.5, "\0😀"),
        List.of(
            got.readBoolean(),
            got.readUnsignedByte(),
            got.readUnsignedShort(),
            got.readChar(),
            got.readInt(),
            got.readLong(),
            got.readFloat(),
            got.readDouble(),
            got.readUTF()));
    assertEquals(-1, got.readBytes(new byte[1]));
    assertThrows(NullPointerException.class, () -> bytes.writeObject(null));
    assertThrows(MessageFormatException.class, () -> bytes.writeObject(List.of()));
    assertThrows(MessageFormatException.class, () -> bytes.writeUTF("x".repeat(65_536)));
  }

  @Test
  void bytesAreWriteOnlyUntilResetAndReadOnlyUntilCleared() throws Exception {
    BytesMessage bytes = Messages.bytes();
    bytes.writeShort((short) 9);
    assertThrows(MessageNotReadableException.class, bytes::getBodyLength);
    assertThrows(MessageNotReadableException.class, bytes::readByte);
    bytes.reset();
    assertThrows(MessageNotWriteableException.class, () -> bytes.writeInt(1));
    assertThrows(MessageEOFException.class, bytes::readInt);
    assertThrows(MessageEOFException.class, bytes::readUTF);
    assertThrows(IndexOutOfBoundsException.class, () -> bytes.readBytes(new byte[1], 2));
    assertEquals(9, bytes.readShort());
    assertEquals(2, received(bytes).getBodyLength());
    bytes.clearBody();
    bytes.writeByte((byte) 1);
    assertEquals(1, received(bytes).getBodyLength());
  }

  @Test
  void aStreamsByteFieldIsReadInPieces() throws Exception {
    StreamMessage stream = Messages.stream();
    for (Object value : Arrays.asList(new byte[] {1, 2, 3}, new byte[2], new byte[0], null, 7)) {
      stream.writeObject(value);
    }
    assertThrows(MessageNotReadableException.class, stream::readObject);
    stream.reset();
    byte[] buffer = new byte[2];
    assertEquals(2, stream.readBytes(buffer));
    assertThrows(MessageFormatException.class, stream::readObject);
    assertEquals(1, stream.readBytes(buffer));
    assertEquals(3, buffer[0]);
    for (int expected : new int[] {2, -1, 0, -1}) {
      assertEquals(expected, stream.readBytes(buffer));
    }
    assertThrows(MessageFormatException.class, () -> stream.readBytes(buffer));
    assertEquals(7, stream.readInt());
    assertThrows(MessageEOFException.class, () -> stream.readBytes(buffer));
    stream.reset();
    stream.readBytes(buffer);
    stream.clearBody();
    stream.writeInt(8);
    stream.reset();
    assertEquals(8, stream.readInt());
  }

  @Test
  void aMapCopiesItsArraysAndIsReadOnlyOnceReceived() throws Exception {
    MapMessage map = Messages.map();
    byte[] bytes = {1, 2};
    map.setBytes("a", bytes);
    bytes[0] = 9;
    map.getBytes("a")[1] = 9;
    assertThrows(IllegalArgumentException.class, () -> map.setInt("", 1));
    MapMessage got = received(map);
    assertArrayEquals(new byte[] {1, 2}, got.getBytes("a"));
    assertThrows(MessageNotWriteableException.class, () -> got.setInt("b", 1));
    got.clearBody();
    got.setInt("b", 1);
    assertEquals(Map.of("b", 1), received(got).getBody(Map.class));
  }

  @Test
  void nestingNeedsItsFlagAndStopsAtThirtyTwoLevels() throws Exception {
    MapMessage map = Messages.map();
    assertThrows(MessageFormatException.class, () -> map.setObject("a", List.of(1)));
    map.setBooleanProperty("JMS_TIBCO_MSG_EXT", true);
    assertThrows(MessageFormatException.class, () -> map.setObject("a", List.of(new Object())));
    Object nested = new int[] {5};
    for (int level = 1; level < 32; level++) {
      nested = Map.of("a", nested);
    }
    map.setObject("a", nested);
    assertThrows(MessageFormatException.class, () -> map.setObject("b", map));
    Object value = received(map);
    while (value instanceof MapMessage inner) {
      value = inner.getObject("a");
    }
    assertEquals(5, ((StreamMessage) value).readInt());
  }

  @Test
  void aForeignMessageIsSentAsItsOwnWouldBe() throws Exception {
    TextMessage text = Messages.text();
    text.setText("text");
    BytesMessage bytes = Messages.bytes();
    bytes.writeBytes(new byte[20_000]);
    MapMessage map = Messages.map();
    map.setChar("a", 'c');
    StreamMessage stream = Messages.stream();
    stream.writeBytes(new byte[3]);
    stream.writeObject(null);
    ObjectMessage object = Messages.object(null);
    object.setObject(7);
    for (Message own : List.of(Messages.create(), text, bytes, map, stream, object)) {
      own.setJMSType("type");
      own.setJMSCorrelationID("id");
      own.setJMSReplyTo(new RingcastQueue("replies"));
      own.setShortProperty("a", (short) 1);
      assertArrayEquals(encode(own), encode(disguised(own)));
      assertArrayEquals(encode(own), encode(disguised(received(own))));
    }
    assertThrows(MessageFormatException.class, () -> Messages.adopt(null));
  }

  private static Message disguised(Message own) {
    Class<?>[] kinds = own.getClass().getInterfaces();
    return (Message)
        Proxy.newProxyInstance(
            Message.class.getClassLoader(),
            kinds.length == 0 ? new Class<?>[] {Message.class} : kinds,
            (proxy, method, arguments) -> {
              try {
                return method.invoke(own, arguments);
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            });
  }
}
