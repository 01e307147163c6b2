package io.ringcast.jms.internal.message;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringcast.jms.internal.wire.Input;
import io.ringcast.jms.internal.wire.MalformedException;
import io.ringcast.jms.internal.wire.Output;
import java.util.Arrays;

/**
 * The typed values of properties, maps and streams, to and from bytes. In memory a value is null, a
 * boxed primitive, a String, a byte array or a {@link Nested}.
 */
final class Values {
  static final int NULL = 0;
  static final int BOOLEAN = 1;
  static final int BYTE = 2;
  static final int SHORT = 3;
  static final int INT = 4;
  static final int LONG = 5;
  static final int FLOAT = 6;
  static final int DOUBLE = 7;
  static final int CHAR = 8;
  static final int STRING = 9;
  static final int BYTES = 10;
  static final int LIST = 11;
  static final int MAP = 12;

  private Values() {}

  /** Whether this is null, a boxed primitive or a String. */
  static boolean isScalar(Object value) {
    return value == null
        || value instanceof String
        || value instanceof Integer
        || value instanceof Long
        || value instanceof Double
        || value instanceof Boolean
        || value instanceof Float
        || value instanceof Short
        || value instanceof Byte
        || value instanceof Character;
  }

  /** What an application gets for a stored value: nothing through which it could change that. */
  static Object expose(Object value) {
    if (value instanceof byte[] bytes) {
      return bytes.clone();
    }
    return value instanceof Nested nested ? nested.open() : value;
  }

  static void write(Output out, Object value) {
    if (value == null) {
      out.u8(NULL);
    } else if (value instanceof String text) {
      out.u8(STRING).text(text);
    } else if (value instanceof Integer number) {
      out.u8(INT).u32(number);
    } else if (value instanceof Long number) {
      out.u8(LONG).u64(number);
    } else if (value instanceof Double number) {
      out.u8(DOUBLE).u64(Double.doubleToRawLongBits(number));
    } else if (value instanceof Boolean flag) {
      out.u8(BOOLEAN).u8(flag ? 1 : 0);
    } else if (value instanceof Float number) {
      out.u8(FLOAT).u32(Float.floatToRawIntBits(number));
    } else if (value instanceof Short number) {
      out.u8(SHORT).u16(number);
    } else if (value instanceof Byte number) {
      out.u8(BYTE).u8(number);
    } else if (value instanceof Character unit) {
      out.u8(CHAR).u16(unit);
    } else if (value instanceof byte[] bytes) {
      out.u8(BYTES).bytes(bytes);
    } else {
      Nested nested = (Nested) value;
      out.u8(nested.isMap() ? MAP : LIST).bytes(nested.array(), nested.offset(), nested.length());
    }
  }

  static Object read(Input in) {
    int type = in.u8();
    return switch (type) {
      case NULL -> null;
      case BOOLEAN -> readBoolean(in);
      case BYTE -> (byte) in.u8();
      case SHORT -> (short) in.u16();
      case INT -> in.u32();
      case LONG -> in.u64();
      case FLOAT -> Float.intBitsToFloat(in.u32());
      case DOUBLE -> Double.longBitsToDouble(in.u64());
      case CHAR -> (char) in.u16();
      case STRING -> in.text();
      case BYTES -> in.bytes();
      case LIST, MAP -> {
        int length = in.varint32();
        yield new Nested(type == MAP, in.array(), in.skip(length), length);
      }
      default -> throw unknown(type);
    };
  }

  private static boolean readBoolean(Input in) {
    int flag = in.u8();
    if (flag > 1) {
      throw new MalformedException("a boolean is neither 0 nor 1");
    }
    return flag == 1;
  }

  static void skip(Input in) {
    int type = in.u8();
    in.skip(
        switch (type) {
          case NULL -> 0;
          case BOOLEAN, BYTE -> 1;
          case SHORT, CHAR -> 2;
          case INT, FLOAT -> 4;
          case LONG, DOUBLE -> 8;
          case STRING, BYTES, LIST, MAP -> in.varint32();
          default -> throw unknown(type);
        });
  }

  private static MalformedException unknown(int type) {
    return new MalformedException("a value is of the unknown type " + type);
  }

  static String readName(Input entries) {
    String name = entries.text();
    if (name.isEmpty()) {
      throw new MalformedException("a name in a map is empty");
    }
    return name;
  }

  /** Moves to the value of a map's first entry called {@code name}, if it has one. */
  static boolean seek(Input entries, String name) {
    while (entries.remaining() > 0) {
      int length = entries.varint32();
      if (spells(entries.array(), entries.skip(length), length, name)) {
        return true;
      }
      skip(entries);
    }
    return false;
  }

  private static boolean spells(byte[] array, int start, int length, String name) {
    if (length < name.length()) {
      return false;
    }
    for (int index = 0; index < name.length(); index++) {
      char unit = name.charAt(index);
      if (unit >= 0x80) {
        byte[] encoded = name.getBytes(UTF_8);
        return Arrays.equals(array, start, start + length, encoded, 0, encoded.length);
      } else if (array[start + index] != unit) {
        return false;
      }
    }
    return length == name.length();
  }
}
