<?xml version="1.0" encoding="UTF-8"?>
<!--
  An audit log and syslog. To use it, put this at the top of config.toml:

    log-config = "/etc/sandbox-gc/logback.xml"

  Warnings still go to standard error, which the root's level below limits too.
  A log that cannot be written stops no removal.
-->
<configuration>
  <!-- One file a day. None is ever renamed, so overlapping runs can append to it. -->
  <appender name="audit" class="ch.qos.logback.core.rolling.RollingFileAppender">
    <rollingPolicy class="ch.qos.logback.core.rolling.TimeBasedRollingPolicy">
      <fileNamePattern>${SANDBOX_GC_LOG_DIR:-/var/log/sandbox-gc}/audit.%d{yyyy-MM-dd,UTC}.log</fileNamePattern>
      <maxHistory>30</maxHistory>
      <totalSizeCap>500MB</totalSizeCap>
      <cleanHistoryOnStart>true</cleanHistoryOnStart>
    </rollingPolicy>
    <encoder>
      <charset>UTF-8</charset>
      <pattern>%d{yyyy-MM-dd'T'HH:mm:ss.SSSX,UTC} %-5level %msg%n</pattern>
    </encoder>
  </appender>

  <!-- UDP needs no disk. The syslog daemon must listen for it: in rsyslog, load imudp. -->
  <appender name="syslog" class="ch.qos.logback.classic.net.SyslogAppender">
    <syslogHost>127.0.0.1</syslogHost>
    <port>${SANDBOX_GC_SYSLOG_PORT:-514}</port>
    <facility>DAEMON</facility>
    <charset>UTF-8</charset>
    <suffixPattern>sandbox-gc: %msg</suffixPattern>
  </appender>

  <root level="INFO">
    <appender-ref ref="audit"/>
    <appender-ref ref="syslog"/>
  </root>
</configuration>
