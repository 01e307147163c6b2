<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.ringcast</groupId>
    <artifactId>ringcast-java</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>ringcast-jms-javax</artifactId>
  <name>Ringcast provider for JMS 2.0</name>

  <dependencies>
    <dependency>
      <groupId>javax.jms</groupId>
      <artifactId>javax.jms-api</artifactId>
    </dependency>
  </dependencies>

  <build>
    <!-- This module has no sources of its own: they are ../jakarta's, with the API's package renamed. -->
    <sourceDirectory>${project.build.directory}/renamed/main/java</sourceDirectory>
    <testSourceDirectory>${project.build.directory}/renamed/test/java</testSourceDirectory>
    <testResources>
      <testResource>
        <directory>../jakarta/src/test/resources</directory>
      </testResource>
    </testResources>
    <plugins>
      <plugin>
        <artifactId>maven-antrun-plugin</artifactId>
        <executions>
          <execution>
            <id>rename-api</id>
            <phase>generate-sources</phase>
            <goals>
              <goal>run</goal>
            </goals>
            <configuration>
              <target>
                <delete dir="${project.build.directory}/renamed"/>
                <copy todir="${project.build.directory}/renamed" encoding="UTF-8" preservelastmodified="true">
                  <fileset dir="${project.basedir}/../jakarta/src" includes="**/*.java"/>
                  <filterchain>
                    <replacestring from="jakarta.jms" to="javax.jms"/>
                  </filterchain>
                </copy>
              </target>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <executions>
          <execution>
            <id>default-jar</id>
            <configuration>
              <archive>
                <manifest>
                  <addDefaultImplementationEntries>true</addDefaultImplementationEntries>
                </manifest>
                <manifestEntries>
                  <!-- As in ../jakarta: the packages are the same, so only one of the two can be loaded. -->
                  <Automatic-Module-Name>io.ringcast.jms</Automatic-Module-Name>
                </manifestEntries>
              </archive>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
