package io.ringcast.conformance.joram;

import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import io.ringcast.jms.testing.Broker;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import junit.framework.TestCase;
import junit.framework.TestSuite;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

/** Runs every class of the JORAM conformance suite, which is written for JUnit 3. */
class JoramTest {
  private static final List<String> CLASSES =
      List.of(
          "connection.ConnectionTest",
          "connection.TopicConnectionTest",
          "message.MessageBodyTest",
          "message.MessageDefaultTest",
          "message.MessageTypeTest",
          "message.headers.MessageHeaderTest",
          "message.properties.JMSXPropertyTest",
          "message.properties.MessagePropertyConversionTest",
          "message.properties.MessagePropertyTest",
          "queue.QueueBrowserTest",
          "queue.TemporaryQueueTest",
          "selector.SelectorSyntaxTest",
          "selector.SelectorTest",
          "session.QueueSessionTest",
          "session.SessionTest",
          "session.TopicSessionTest",
          "session.UnifiedSessionTest",
          "topic.TemporaryTopicTest");

  @BeforeAll
  static void startBroker() {
    JoramAdmin.broker = Broker.start();
  }

  @AfterAll
  static void stopBroker() {
    JoramAdmin.broker.close();
  }

  @TestFactory
  List<DynamicTest> suite() throws ClassNotFoundException {
    List<DynamicTest> tests = new ArrayList<>();
    for (String name : CLASSES) {
      Class<?> type = Class.forName("org.objectweb.jtests.jms.conform." + name);
      for (junit.framework.Test test : Collections.list(new TestSuite(type).tests())) {
        TestCase one = (TestCase) test;
        // JUnit's default timeout does not reach dynamic tests.
        tests.add(
            DynamicTest.dynamicTest(
                name + "." + one.getName(),
                () -> assertTimeoutPreemptively(Duration.ofMinutes(2), one::runBare)));
      }
    }
    return tests;
  }
}
