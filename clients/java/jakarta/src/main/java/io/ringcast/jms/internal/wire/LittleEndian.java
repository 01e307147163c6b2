package io.ringcast.jms.internal.wire;

import static java.lang.invoke.MethodHandles.byteArrayViewVarHandle;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.lang.invoke.VarHandle;

/** Fixed-width integers at a known place in an array. The caller has checked the bounds. */
public final class LittleEndian {
  private static final VarHandle SHORT = byteArrayViewVarHandle(short[].class, LITTLE_ENDIAN);
  private static final VarHandle INT = byteArrayViewVarHandle(int[].class, LITTLE_ENDIAN);
  private static final VarHandle LONG = byteArrayViewVarHandle(long[].class, LITTLE_ENDIAN);

  private LittleEndian() {}

  public static int u16(byte[] array, int at) {
    return (short) SHORT.get(array, at) & 0xffff;
  }

  public static int u32(byte[] array, int at) {
    return (int) INT.get(array, at);
  }

  public static long u48(byte[] array, int at) {
    return u32(array, at) & 0xffff_ffffL | (long) u16(array, at + 4) << 32;
  }

  public static long u64(byte[] array, int at) {
    return (long) LONG.get(array, at);
  }

  public static void putU16(byte[] array, int at, int value) {
    SHORT.set(array, at, (short) value);
  }

  public static void putU32(byte[] array, int at, int value) {
    INT.set(array, at, value);
  }

  public static void putU48(byte[] array, int at, long value) {
    putU32(array, at, (int) value);
    putU16(array, at + 4, (int) (value >>> 32));
  }

  public static void putU64(byte[] array, int at, long value) {
    LONG.set(array, at, value);
  }
}
